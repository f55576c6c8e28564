"""Sees the calls of a function, whoever makes them.

Programs hold their own references to a loss function or to `torch.save`, which replacing a
module's attribute would miss. So the function itself gets other code for a while.
"""

import contextlib
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from joulemark._measure.compiler import never_compiled

Function = Callable[..., Any]

# By the id of the function whose calls each takes. torch.compile would inspect all of a dict.
wrappers = types.SimpleNamespace()


def function_behind(target: object) -> types.FunctionType | None:
    """The Python function that a call of `target` runs, if there is one."""
    while isinstance(target, functools.partial | types.MethodType):
        target = target.func if isinstance(target, functools.partial) else target.__func__
    if callable(target) and not isinstance(target, types.FunctionType):
        target = type(target).__call__
    return target if isinstance(target, types.FunctionType) else None


def _relay_code(function: types.FunctionType) -> types.CodeType:
    """Code that hands its arguments to the function's wrapper.

    It has the same parameters, because torch.compile remembers those, and as many free variables,
    because the closure stays.
    """
    code = function.__code__
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if code.co_flags & inspect.CO_VARARGS else []
    more = [f"**{next(names)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    parameters = positional + (rest or ["*"] * bool(keywords)) + keywords + more
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    arguments = positional + rest + [f"{name}={name}" for name in keywords] + more
    cells = "".join(f"{name}, " for name in code.co_freevars)
    source = f"""
def enclose({cells}):
    def _joulemark_relay({", ".join(parameters)}):
        from {__name__} import wrappers as _joulemark_wrappers
        return _joulemark_wrappers.of_{id(function)}({", ".join(arguments)})
        ({cells})
    return _joulemark_relay
"""
    namespace: dict[str, Any] = {}
    exec(compile(source, "<joulemark>", "exec"), namespace)
    relay: types.CodeType = namespace["enclose"](*code.co_freevars).__code__
    return relay


@contextlib.contextmanager
def intercepted(
    function: types.FunctionType, wrap: Callable[[Function], Function]
) -> Iterator[None]:
    """Within it, calls go to what `wrap` makes of the original."""
    code = function.__code__
    original = types.FunctionType(code, function.__globals__, closure=function.__closure__)
    setattr(wrappers, f"of_{id(function)}", wrap(original))
    # TorchScript and `inspect` read a function's source, and follow this to find it.
    original.__defaults__, original.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    original.__annotations__ = function.__annotations__
    vars(function).setdefault("__wrapped__", original)
    function.__code__ = _relay_code(function)
    never_compiled(function, but_its_calls=True)
    try:
        yield
    finally:
        function.__code__ = code
        if vars(function).get("__wrapped__") is original:
            del vars(function)["__wrapped__"]
        # Another thread may be in the relay.
        setattr(wrappers, f"of_{id(function)}", weakref.proxy(function))

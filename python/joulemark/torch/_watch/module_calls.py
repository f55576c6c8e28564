"""Sees the call of every module.

PyTorch's hooks will not do. Those on a module are saved and copied with it, and turn off fused
paths, which changes results. Global ones put each call on a slow path. So the function behind
`Module.__call__` gets other code for a while, which torch.compile goes around or sees through.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.nn.modules import module as home

from joulemark._core import LayerTracker
from joulemark._measure.compiler import never_compiled
from joulemark.torch._watch.intercept import Function

# Takes any call but that of a known module within another: the module, its code and arguments.
OuterCall = Callable[[nn.Module, Function, tuple[Any, ...], dict[str, Any]], Any]

_joulemark_watchers: tuple[Callable[[nn.Module], int], Callable[[int], None], OuterCall]


def _wrapped_call_impl(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
    """It runs with the globals of PyTorch's module, where `watched` puts the watchers."""
    compiled = self._compiled_call_impl
    call: Function = self._call_impl if compiled is None else compiled
    if torch.compiler.is_dynamo_compiling():
        return call(*args, **kwargs)
    enter, leave, outer = _joulemark_watchers  # noqa: F821
    if compiled is not None or (number := enter(self)) == -1:
        return outer(self, call, args, kwargs)
    if number < 0:
        return call(*args, **kwargs)
    try:
        return call(*args, **kwargs)
    finally:
        leave(number)


def _unwatched(_: nn.Module, call: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return call(*args, **kwargs)


@contextlib.contextmanager
def watched(tracker: LayerTracker, outer: OuterCall) -> Iterator[None]:
    function = nn.Module._wrapped_call_impl
    code = function.__code__
    vars(home)["_joulemark_watchers"] = tracker.enter_inner, tracker.leave_inner, outer
    function.__code__ = never_compiled(_wrapped_call_impl, but_its_calls=True).__code__
    try:
        yield
    finally:
        function.__code__ = code
        # Another thread may be in our code.
        vars(home)["_joulemark_watchers"] = lambda _: -1, None, _unwatched

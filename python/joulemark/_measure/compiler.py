"""Living beside torch.compile, without importing it, which takes seconds."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def is_compiled(module: object) -> bool:
    """Whether it is what torch.compile made of a module."""
    frames = sys.modules.get("torch._dynamo.eval_frame")
    return isinstance(module, getattr(frames, "OptimizedModule", ()))


def never_compiled(function: Function, *, but_its_calls: bool = False) -> Function:
    """Between two graphs, the compiler takes each function that is called for the user's.

    This exempts one of ours. It can still be traced as a part of a graph. PyTorch must have been
    imported.
    """
    frames: Any = sys.modules.get("torch")
    for name in ("_C", "_dynamo", "eval_frame"):
        frames = getattr(frames, name, None)
    if hasattr(frames, "set_code_exec_strategy"):
        actions = frames._FrameAction
        calls = actions.DEFAULT if but_its_calls else actions.SKIP
        strategy = frames._FrameExecStrategy(actions.SKIP, calls)
        frames.set_code_exec_strategy(function.__code__, strategy)
    return function

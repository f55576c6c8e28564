"""Follows the parts of training that lie outside the model."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.optim.optimizer import (
    Optimizer,
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from joulemark._core import LayerTracker
from joulemark._measure.compiler import never_compiled
from joulemark.torch._watch.history import History
from joulemark.torch._watch.intercept import Function, function_behind, intercepted

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Phase(contextlib.ContextDecorator):
    """An activity that the user marks. `tracker` gives the one that is attached, if any."""

    def __init__(self, name: str, tracker: Callable[[], LayerTracker | None]) -> None:
        self._name = name
        self._tracker = tracker

    @never_compiled
    def __enter__(self) -> None:
        if not is_compiling() and (tracker := self._tracker()):
            tracker.begin_activity(self._name, True)

    @never_compiled
    def __exit__(self, *_: object) -> None:
        if not is_compiling() and (tracker := self._tracker()):
            tracker.end_activity(self._name)


class Evaluation(contextlib.ContextDecorator):
    """A block whose passes the user says are an evaluation."""

    def __init__(self, history: History) -> None:
        self._history = history

    def __enter__(self) -> None:
        self._history.declared_evaluations += 1

    def __exit__(self, *_: object) -> None:
        self._history.declared_evaluations -= 1


def as_activity(tracker: LayerTracker, phase: str, function: Function) -> Function:
    def run(*args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return function(*args, **kwargs)
        tracker.begin_activity(phase, True)
        try:
            return function(*args, **kwargs)
        finally:
            tracker.end_activity(phase)

    return never_compiled(run, but_its_calls=True)


def _library_functions() -> list[tuple[str, object]]:
    """Other libraries count only if the program has imported them."""
    safetensors = sys.modules.get("safetensors.torch")
    return [
        ("data", DataLoader.__iter__),
        ("data", _BaseDataLoaderIter.__next__),
        ("save", torch.save),
        ("load", torch.load),
        ("save", getattr(safetensors, "save_file", None)),
        ("load", getattr(safetensors, "load_file", None)),
    ]


class _StepHooks:
    def __init__(self, tracker: LayerTracker, optimizers: Sequence[Optimizer]) -> None:
        self._tracker = tracker
        self._optimizers = optimizers

    @never_compiled
    def before(
        self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Arguments | None:
        if is_dynamo_compiling() or (self._optimizers and optimizer not in self._optimizers):
            return None
        if kwargs and callable(closure := kwargs.get("closure")):
            return args, kwargs | {"closure": self._outside_the_step(closure)}
        if len(args) > 1 and callable(args[1]):
            return (args[0], self._outside_the_step(args[1]), *args[2:]), kwargs
        self._tracker.begin_activity("optimizer", False)
        return None

    @never_compiled
    def after(self, optimizer: Optimizer, args: object, kwargs: object) -> None:
        if not is_dynamo_compiling() and (not self._optimizers or optimizer in self._optimizers):
            self._tracker.end_activity("optimizer")

    def _outside_the_step(self, closure: Function) -> Function:
        """A closure runs the passes, and the optimizer's own work begins when it returns."""

        def run(*args: Any, **kwargs: Any) -> Any:
            self._tracker.end_activity("optimizer")
            loss = closure(*args, **kwargs)
            self._tracker.begin_activity("optimizer", False)
            return loss

        return never_compiled(run, but_its_calls=True)


@contextlib.contextmanager
def followed(tracker: LayerTracker, optimizers: Sequence[Optimizer]) -> Iterator[None]:
    """With no `optimizers`, it follows all."""
    steps = _StepHooks(tracker, optimizers)
    with contextlib.ExitStack() as stack:
        stack.enter_context(register_optimizer_step_pre_hook(steps.before))
        stack.enter_context(register_optimizer_step_post_hook(steps.after))
        for phase, target in _library_functions():
            if function := function_behind(target):
                wrap = functools.partial(as_activity, tracker, phase)
                stack.enter_context(intercepted(function, wrap))
        yield

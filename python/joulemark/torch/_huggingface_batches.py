"""Hugging Face's Trainer tells its callbacks nothing of batches, evaluations or each other."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from transformers import Trainer

Listener = Callable[[Any], None]


def calling_trainer() -> Any:
    """None if no Trainer is running."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if isinstance(trainer := frame.f_locals.get("self"), Trainer):
            return trainer
    return None


class _WatchedStep:
    """Stands in for `training_step`. A hook on the model would miss batches under torch.compile."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._step = trainer.training_step
        self._was_own = "training_step" in vars(trainer)
        functools.update_wrapper(self, self._step, updated=())
        self.listeners: list[Listener] = []

    def __call__(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        for listener in self.listeners:
            listener(inputs)
        return self._step(model, inputs, *args, **kwargs)

    def remove(self, listener: Listener) -> None:
        self.listeners.remove(listener)
        if self.listeners or self._trainer.training_step is not self:
            return
        self._trainer.training_step = self._step
        if not self._was_own:
            del self._trainer.training_step


def watch_batches(trainer: Any, listener: Listener) -> Callable[[], None]:
    """Passes it each training batch, until the function that this returns is called, once."""
    if not isinstance(trainer.training_step, _WatchedStep):
        trainer.training_step = _WatchedStep(trainer)
    trainer.training_step.listeners.append(listener)
    return functools.partial(trainer.training_step.remove, listener)


@contextlib.contextmanager
def around_evaluations(trainer: Any, tell: Callable[[bool, int], None]) -> Iterator[None]:
    """Tells whether one of the training loop's evaluations begins or ends, and at which step."""
    name = "_evaluate" if hasattr(trainer, "_evaluate") else "evaluate"  # It is new in 4.42.
    evaluate = getattr(trainer, name)

    def watched(*args: Any, **kwargs: Any) -> Any:
        tell(True, trainer.state.global_step)
        metrics = evaluate(*args, **kwargs)
        tell(False, trainer.state.global_step)
        return metrics

    setattr(trainer, name, watched)
    try:
        yield
    finally:
        delattr(trainer, name)

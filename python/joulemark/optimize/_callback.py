"""The events of a training loop."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, SupportsFloat, TypeVar

from joulemark._core import UsageError
from joulemark._training import distributed
from joulemark.optimize._work import work_in

Item = TypeVar("Item")
Work = Mapping[str, SupportsFloat]
Self = TypeVar("Self", bound="Callback")


class Callback:
    """Override the events that you need. A `with` statement sends the two of training."""

    _needs_metric = False
    _wants_high_metric = False

    def on_train_begin(self) -> None: ...
    def on_train_end(self) -> None: ...
    def on_epoch_begin(self) -> None: ...
    def on_epoch_end(self) -> None: ...
    def on_step_begin(self) -> None: ...
    def on_step_end(self) -> None: ...

    def add_work(self, **amounts: SupportsFloat) -> None:
        """The present step has this work, as in add_work(tokens=512)."""

    def on_evaluate_begin(self) -> None:
        """Something that is no training begins, such as an evaluation or a checkpoint."""

    def on_evaluate(self, metric: float | None = None) -> None:
        """An evaluation has ended. A rank that does not know the metric passes None."""

    @property
    def should_stop(self) -> bool:
        """Whether training is to end."""
        return vars(self).get("_should_stop", False) is True

    @should_stop.setter
    def should_stop(self, value: bool) -> None:
        self._should_stop = bool(value)

    def steps(
        self,
        loader: Iterable[Item],
        *,
        work: Work | Callable[[Item], Work] | None = None,
    ) -> Iterable[Item]:
        """Iterate over `loader` as one epoch, and send its events and those of its steps.

        `work` is each step's, as in {"frames": 300}, or a function that gives it for an item. By
        default, it is what a `jm.steps` around the loader declares,
        or the size of a batch's `input_ids`.
        """
        return (_SizedEpoch if hasattr(loader, "__len__") else _Epoch)(self, loader, work)

    def _on_resume(self) -> None:
        """A trainer goes on from a checkpoint."""

    def _on_batch_sizes(self, sizes: Collection[int], rounding: int) -> None:
        """A trainer's, with and without accumulation and other ranks. Dividing a batch among those
        can change its size by less than `rounding`."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # The first that Hugging Face's and Lightning's trainers ask their callbacks for.
            is_trainers = name in ("on_init_end", "setup", "on_exception")
            remedy = ". Under a trainer, wrap it in an Adapter." if is_trainers else ""
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}{remedy}"
            )

    def __enter__(self: Self) -> Self:
        self.on_train_begin()
        return self

    def _takes_error(self) -> bool:
        """Whether the exception that has just ended the training is to go no further."""
        return False

    def __exit__(self, *_: object) -> Any:
        self.on_train_end()
        return self._takes_error()


class _Epoch(Generic[Item]):
    def __init__(self, callback: Callback, loader: Any, work: Any) -> None:
        self._callback = callback
        self._work = work if callable(work) else (lambda _: work) if work else self._usual_work
        self._loader = loader

    def _usual_work(self, item: Item) -> Any:
        return getattr(self._loader, "_latest_work", None) or work_in(item)

    def __iter__(self) -> Iterator[Item]:
        callback = self._callback
        if vars(callback).pop("_epoch_was_left", False):
            callback.on_epoch_end()
            if callback.should_stop:
                return
        callback.on_epoch_begin()
        try:
            for item in self._loader:
                callback.on_step_begin()
                if not isinstance(work := self._work(item), Mapping):
                    raise TypeError(f"work gave {work!r}. Name the unit, as in {{'tokens': 512}}.")
                if work:
                    callback.add_work(**work)
                yield item
                del item  # So that two batches are never held at once on our account.
                callback.on_step_end()
        except GeneratorExit:
            # A `break`; but it may be one rank's exception, which must not wait for the others.
            if distributed.is_one_of_several():
                vars(callback)["_epoch_was_left"] = True
                callback.on_evaluate_begin()
                return
        callback.on_epoch_end()


class _SizedEpoch(_Epoch[Item]):
    def __len__(self) -> int:
        return len(self._loader)


class Callbacks(Callback):
    """Several as one. Each gets every event, in the order given."""

    def __init__(self, *callbacks: Callback) -> None:
        for callback in callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(f"{callback!r} is no joulemark.optimize.Callback")
        self._callbacks = callbacks
        self._needs_metric = any(callback._needs_metric for callback in callbacks)
        self._wants_high_metric = any(callback._wants_high_metric for callback in callbacks)

    def _send(self, event: str, *arguments: object) -> None:
        for callback in self._callbacks:
            getattr(callback, event)(*arguments)

    def on_train_begin(self) -> None:
        self._should_stop = False
        self._send("on_train_begin")

    def on_train_end(self) -> None:
        """Each gets this even if another raises, since it may have a setting to restore."""
        with contextlib.ExitStack() as stack:
            for callback in reversed(self._callbacks):
                stack.callback(callback.on_train_end)

    def _takes_error(self) -> bool:
        return any(callback._takes_error() for callback in self._callbacks)

    def _on_resume(self) -> None:
        self._send("_on_resume")

    def _on_batch_sizes(self, sizes: Collection[int], rounding: int) -> None:
        self._send("_on_batch_sizes", sizes, rounding)

    def on_epoch_begin(self) -> None:
        self._send("on_epoch_begin")

    def on_epoch_end(self) -> None:
        self._send("on_epoch_end")

    def on_step_begin(self) -> None:
        self._send("on_step_begin")

    def on_step_end(self) -> None:
        self._send("on_step_end")

    def add_work(self, **amounts: SupportsFloat) -> None:
        for callback in self._callbacks:
            callback.add_work(**amounts)

    def on_evaluate_begin(self) -> None:
        self._send("on_evaluate_begin")

    def on_evaluate(self, metric: float | None = None) -> None:
        self._send("on_evaluate", metric)

    @property
    def should_stop(self) -> bool:
        return super().should_stop or any(callback.should_stop for callback in self._callbacks)

    @should_stop.setter
    def should_stop(self, value: bool) -> None:
        self._should_stop = bool(value)


def for_trainer(callbacks: Iterable[Callback], metric: str | None) -> Callbacks:
    together = Callbacks(*callbacks)
    if together._needs_metric and not metric:
        raise UsageError(
            "a callback has a target, but would get no metric. Give the Adapter metric=NAME."
        )
    if together._wants_high_metric and re.fullmatch(r"(?!.*neg).*loss", (metric or "").lower()):
        raise UsageError(
            f"a high {metric} would count as reaching the target. Give higher_is_better=False."
        )
    return together

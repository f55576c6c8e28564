from __future__ import annotations

import importlib
import importlib.util
import sys
from typing import TYPE_CHECKING, Any

from joulemark import optimize
from joulemark._core import UsageError
from joulemark.optimize._callback import for_trainer
from joulemark.optimize._work import work_in

if TYPE_CHECKING:
    from lightning.pytorch import Callback, Trainer
else:
    # Lightning comes under two names, and each accepts only its own callbacks.
    _names = ["lightning.pytorch", "pytorch_lightning"]
    _bases = [name for name in _names if name in sys.modules] or [
        _names[importlib.util.find_spec("lightning") is None]
    ]
    Callback = type("Callback", tuple(importlib.import_module(n).Callback for n in _bases), {})

__all__ = ["Adapter", "Callback"]


class Adapter(Callback):
    """Sends the Trainer's events to joulemark's callbacks, and stops it when one says so.

    `metric` is the logged name of what `on_evaluate` gets, such as "val_accuracy". A step is one
    of the optimizer, with all its accumulated batches.
    """

    def __init__(self, *callbacks: optimize.Callback, metric: str | None = None) -> None:
        self._callbacks = for_trainer(callbacks, metric)
        self._metric = metric
        self._training = False
        self._within_step = False

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._training, self._within_step = True, False
        self._callbacks.on_train_begin()
        if trainer.global_step:
            self._callbacks._on_resume()

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self._training:
            self._training = False
            self._callbacks.on_train_end()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        self.on_train_end(trainer, pl_module)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._callbacks.on_epoch_begin()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._callbacks.on_epoch_end()
        trainer.should_stop |= self._callbacks.should_stop

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int
    ) -> None:
        if not self._within_step:
            self._within_step = True
            self._callbacks.on_step_begin()
        if work := work_in(batch):
            self._callbacks.add_work(**work)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if not trainer.fit_loop._should_accumulate():
            self._within_step = False
            self._callbacks.on_step_end()
            trainer.should_stop |= self._callbacks.should_stop

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        if self._training:
            self._callbacks.on_evaluate_begin()

    def on_save_checkpoint(self, trainer: Trainer, pl_module: Any, checkpoint: Any) -> None:
        self.on_validation_start(trainer, pl_module)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not self._training:
            return
        metrics = trainer.callback_metrics
        if self._metric and self._metric not in metrics:
            raise UsageError(f"no metric is called {self._metric!r}. Choose from {list(metrics)}.")
        self._callbacks.on_evaluate(float(metrics[self._metric]) if self._metric else None)
        trainer.should_stop |= self._callbacks.should_stop

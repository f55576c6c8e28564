"""Energy in the logs of Lightning's Trainer, and optimizers in its loop."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from joulemark._arguments import listed
from joulemark._training.ledger import Ledger
from joulemark.torch._lightning_adapter import Adapter, Callback
from joulemark.torch._work import Count, Work

if TYPE_CHECKING:
    from lightning.pytorch import Trainer

    from joulemark._arguments import Devices

__all__ = ["Adapter", "EnergyCallback"]


class EnergyCallback(Callback):
    """Logs watts, joules so far, and joules per step, sample and token, every `log_every_n_steps`.

    `devices` is as for `Meter`. `samples` and `tokens` count those of a batch; the defaults take
    its first dimension, and its `input_ids` without padding.
    """

    def __init__(
        self, devices: Devices = None, *, samples: Count | None = None, tokens: Count | None = None
    ) -> None:
        self._devices = listed(devices) or None
        self._counts = samples, tokens
        self._ledger: Ledger | None = None
        self._work: Work | None = None
        self._carried: dict[str, float] = {}
        self._step = 0
        self._steps_made = 0  # Lightning's own count may skip one when it resumes.

    def state_dict(self) -> dict[str, Any]:
        """Lightning saves a checkpoint on all ranks together."""
        if self._ledger:
            self._ledger.figures(self._steps_made)
        return self._ledger.state() if self._ledger else dict(self._carried)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._carried = dict(state_dict)

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._step = _steps_of(trainer)
        carried = self._carried if self._step else {}
        self._steps_made = 0
        batch_size = getattr(trainer.train_dataloader, "batch_size", None)
        replicas = (trainer.distributed_sampler_kwargs or {}).get("num_replicas")
        copies = trainer.world_size / replicas if replicas else 1
        self._work = Work(*self._counts, batch_size, copies)
        self._ledger = Ledger(self._devices, self._work.amounts, 0, carried)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._work:
            self._work.add(batch)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if trainer.fit_loop._should_accumulate():
            return
        self._step = _steps_of(trainer) + 1
        self._steps_made += 1
        every = getattr(trainer, "log_every_n_steps", 0)
        if self._ledger and every and self._step % every == 0:
            self._log(trainer, self._ledger.figures(self._steps_made))

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        if self._ledger:
            self._ledger.set_evaluating(True, self._steps_made)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self._ledger:
            self._ledger.set_evaluating(False, self._steps_made)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self._ledger:
            self._log(trainer, self._ledger.figures(self._steps_made, final=True))
        self._finish()

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        self._finish()

    def _finish(self) -> None:
        if self._ledger:
            self._ledger.stop()
            self._carried = self._ledger.state()
        self._ledger = self._work = None

    def _log(self, trainer: Trainer, figures: dict[str, float]) -> None:
        for logger in trainer.loggers if trainer.is_global_zero and figures else []:
            logger.log_metrics(figures, step=max(self._step - 1, 0))


def _steps_of(trainer: Trainer) -> int:
    """The steps by which Lightning logs. `global_step` counts each of several optimizers."""
    return int(trainer.fit_loop.epoch_loop._batches_that_stepped)

"""Energy in the logs of Hugging Face's Trainer, and optimizers in its loop."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback, TrainerControl, TrainerState
from transformers.trainer_callback import DefaultFlowCallback, ExportableState

from joulemark._arguments import listed
from joulemark._core import Error
from joulemark._training.ledger import Ledger
from joulemark.torch._huggingface_adapter import Adapter
from joulemark.torch._huggingface_batches import around_evaluations, calling_trainer, watch_batches
from joulemark.torch._work import Count, Work

if TYPE_CHECKING:
    from joulemark._arguments import Devices

__all__ = ["Adapter", "EnergyCallback"]


def _calling_trainer() -> Any:
    if (trainer := calling_trainer()) is None:
        raise Error("no Trainer is running. Use Trainer(callbacks=[EnergyCallback()]).")
    return trainer


def _batch_sharing(trainer: Any) -> tuple[int, int]:
    """Work's `copies` and `pieces`. A Trainer that lacks one of these methods lacks the feature."""
    tensor, context, sequence = (
        getattr(trainer, f"get_{kind}_size", lambda: 1)() for kind in ("tp", "cp", "sp")
    )
    return tensor * context, sequence


class EnergyCallback(TrainerCallback, ExportableState):
    """Adds watts, joules so far, and joules per step, sample and token, to each training log.

    `devices` is as for `Meter`. `samples` and `tokens` count those of a batch; the defaults take
    its first dimension, and its `input_ids` without padding.
    """

    def __init__(
        self, devices: Devices = None, *, samples: Count | None = None, tokens: Count | None = None
    ) -> None:
        self._devices = listed(devices) or None
        self._counts = samples, tokens
        self._ledger: Ledger | None = None
        self._figures: dict[str, float] = {}
        self._figures_step = -1
        self._watching = contextlib.ExitStack()

    def state(self) -> dict[str, Any]:
        totals = self._ledger.state() if self._ledger else {}
        return {"args": {"devices": self._devices}, "attributes": {}, "totals": totals}

    def on_init_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # With restore_callback_states_from_checkpoint, the Trainer replaces us with a new one,
        # made from `state`, which cannot hold a function.
        _calling_trainer()._joulemark_counts = self._counts

    def on_train_begin(self, args: Any, state: TrainerState, control: Any, **kwargs: Any) -> None:
        self._finish()  # An exception may have ended the last training.
        trainer = _calling_trainer()
        if sum(isinstance(cb, EnergyCallback) for cb in trainer.callback_handler.callbacks) > 1:
            raise Error("two EnergyCallbacks would log the same keys. Give one all the devices.")
        stored: Any = state.stateful_callbacks
        earlier = stored.setdefault(type(self).__name__, self.state())
        carried = earlier.get("totals", {}) if state.global_step else {}
        samples, tokens = self._counts
        if not (samples or tokens):
            samples, tokens = getattr(trainer, "_joulemark_counts", self._counts)
        work = Work(samples, tokens, state.train_batch_size, *_batch_sharing(trainer))
        self._ledger = Ledger(self._devices, work.amounts, state.global_step, carried)
        self._figures_step = -1
        self._watching.callback(watch_batches(trainer, work.add))
        self._watching.enter_context(around_evaluations(trainer, self._evaluation))
        self._precede_loggers(trainer.callback_handler.callbacks)

    def on_step_end(
        self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        """Ranks are sure to get here together, which is not so for `on_log`."""
        due = control.should_log or control.should_save or control.should_evaluate
        if self._ledger and (due or control.should_training_stop):
            self._figures = self._ledger.figures(state.global_step)
            self._figures_step = state.global_step

    on_epoch_end = on_step_end

    def _evaluation(self, begins: bool, step: int) -> None:
        """A checkpoint that follows holds the evaluation's energy too."""
        if self._ledger:
            self._figures = self._ledger.set_evaluating(begins, step)

    def on_log(self, args: Any, state: TrainerState, control: Any, **kwargs: Any) -> None:
        logs = kwargs["logs"]
        if not self._ledger:
            return
        if "train_runtime" in logs:  # The summary, which all ranks log.
            self._figures = self._ledger.figures(state.global_step, final=True)
        elif "loss" not in logs or self._figures_step != state.global_step:
            return
        logs.update(self._figures)
        state.log_history[-1].update(self._figures)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._finish()

    def _finish(self) -> None:
        if self._ledger:
            self._ledger.stop()
            self._watching.close()
        self._ledger = None

    def _precede_loggers(self, callbacks: list[TrainerCallback]) -> None:
        """The Trainer puts its loggers first, where they would miss what we add.

        We move only among callbacks that have had this event, so none gets it twice or never.
        """
        place = callbacks.index(self)
        flow = next((i for i in range(place) if isinstance(callbacks[i], DefaultFlowCallback)), -1)
        callbacks.insert(flow + 1, callbacks.pop(place))

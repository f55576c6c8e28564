from __future__ import annotations

import math
from typing import TYPE_CHECKING

from joulemark import _core
from joulemark._arguments import listed
from joulemark._messages import tell
from joulemark._training import distributed
from joulemark._training.spending import Counted, Spending, Spent
from joulemark.optimize._callback import Callback

if TYPE_CHECKING:
    from joulemark._arguments import Devices

_PATIENT_EPOCHS = 10


class EarlyStop(Callback):
    """Sets `should_stop` at a target metric, at an epoch limit, or before a budget is crossed.

    It decides at `on_epoch_end` and `on_evaluate`, which all ranks must call. `reason` is then
    "target", "epochs", "cost", "joules" or "seconds". Cost is as for `Cost(eta)`, with `max_watts`
    by default the sum of the GPUs' limits. `devices` are by default the GPUs, if there are any.
    """

    def __init__(
        self,
        *,
        target: float | None = None,
        higher_is_better: bool = True,
        max_epochs: int | None = None,
        max_cost: float | None = None,
        max_joules: float | None = None,
        max_seconds: float | None = None,
        eta: float = 0.5,
        max_watts: float | None = None,
        devices: Devices = None,
    ) -> None:
        if all(limit is None for limit in (target, max_epochs, max_cost, max_joules, max_seconds)):
            raise _core.UsageError("EarlyStop would never stop. Give a target, or some maximum.")
        self._limits = target, bool(higher_is_better), max_epochs, max_cost, max_joules, max_seconds
        self._needs_metric = target is not None
        self._wants_high_metric = self._needs_metric and bool(higher_is_better)
        self._lacks_its_only_limit = all(limit is None for limit in self._limits[2:])
        self._eta = eta
        self._max_watts = max_watts
        self._needs_watts = max_cost is not None and max_watts is None and eta < 1
        self._needs_joules = max_cost is not None or max_joules is not None
        self._devices = listed(devices)
        self._rule = _core.StopRule(self._limits, eta, 1 if max_watts is None else max_watts)
        self._counted: Counted | None = None
        self._spending: Spending | None = None
        self._epochs = 0
        self._within_epoch = False
        self._hears_epochs = False
        self._began_unasked = False
        self.reason: str | None = None

    def on_train_begin(self) -> None:
        EarlyStop.on_train_end(self)
        counted = self._counted or Counted(self._devices)
        max_watts = counted.max_watts() if self._needs_watts else self._max_watts
        self._rule = _core.StopRule(self._limits, self._eta, max_watts or 1)
        self._spending = Spending(counted if self._needs_joules else None)
        self._began_unasked = False
        self._epochs, self.reason, self.should_stop = 0, None, False

    def on_epoch_begin(self) -> None:
        if not self._spending or self._began_unasked:
            self.on_train_begin()
        if not self._hears_epochs:
            self._hears_epochs, self._epochs = True, 0
        self._within_epoch = True

    def on_step_begin(self) -> None:
        if not self._within_epoch:
            self.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self.on_epoch_begin()
        self._epochs += 1
        self._within_epoch = False
        self.on_evaluate()

    def on_evaluate(self, metric: float | None = None) -> None:
        if not self._spending and not self._epochs:
            self.on_train_begin()
        if not self._spending:
            return
        if not self._hears_epochs:  # A loop that only evaluates does so after each epoch.
            self._epochs, self._began_unasked = self._epochs + 1, False
        spent = self._spending.so_far(metric)
        self._check_for_metric(spent.metric)
        reason = None
        if not self._within_epoch:
            reason = self._rule.check(self._epochs, spent.joules, spent.seconds, spent.metric)
        elif spent.metric is not None and self._rule.reaches_target(spent.metric):
            reason = "target"
        if reason and (not self.reason or reason == "target"):
            self.reason, self.should_stop = reason, True
        self._note(spent, self._epochs + self._within_epoch)

    def _check_for_metric(self, metric: float | None) -> None:
        if metric is not None and math.isfinite(metric):
            self._lacks_its_only_limit = False
        if self._lacks_its_only_limit and self._epochs >= _PATIENT_EPOCHS:
            self._lacks_its_only_limit = False
            if distributed.is_first():
                tell(
                    f"EarlyStop has had no finite metric in {self._epochs} epochs, and "
                    "cannot stop without one. Pass it to on_evaluate(), or give max_epochs."
                )

    def _note(self, spent: Spent, epochs: int) -> None:
        """For subclasses, after each decision."""

    def on_train_end(self) -> None:
        if self._spending:
            self._spending.stop()
        self._spending = None

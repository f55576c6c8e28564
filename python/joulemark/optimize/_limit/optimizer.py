from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from joulemark import _core
from joulemark._arguments import listed, path_bytes, whole
from joulemark._measure import gpu_sync
from joulemark._measure.meter import Meter
from joulemark._training.gpus import own_gpus
from joulemark.optimize._callback import Callback
from joulemark.optimize._limit.report import PowerLimitReport
from joulemark.optimize._limit.selectors import Selector, parts_of
from joulemark.optimize._tuning import Guard, Ranks, running

if TYPE_CHECKING:
    from joulemark._arguments import Devices, FilePath

_NO_STEP = "the optimizer has seen no step. Use `optimizer.steps(loader)`."


class PowerLimitOptimizer(Callback):
    """Finds the best power limit during the first steps of training, and holds it.

    It needs only `on_step_begin`, which `steps(loader)` sends. It searches again when the work
    changes, and the limit goes back to what it was however the process ends. If it may not set
    limits, it says so once and does nothing. All ranks must take equally many steps.

    `selector` is by default `Cost(0.5)`. `devices` are by default the GPUs that PyTorch has used
    by the first step, or else all visible ones. After `wait_steps`, each limit gets at least
    `warmup_steps` and then `measured_steps`; limits are `limit_step` watts apart. `cache` is a file
    that keeps curves by GPU model and `workload`, by default the command line. `meter` is a running
    one to use. Unless `quiet`, the first rank prints the report at the end.
    """

    def __init__(
        self,
        selector: Selector | None = None,
        *,
        devices: Devices = None,
        wait_steps: int = 1,
        warmup_steps: int = 10,
        measured_steps: int = 40,
        limit_step: int = 25,
        exhaustive: bool = False,
        cache: FilePath | None = None,
        workload: str | None = None,
        meter: Meter | None = None,
        quiet: bool = False,
    ) -> None:
        counts = (
            whole(wait_steps, "wait_steps"),
            whole(warmup_steps, "warmup_steps"),
            whole(measured_steps, "measured_steps"),
            whole(limit_step, "limit_step"),
        )
        self._options = _core.TuningOptions(
            parts_of(selector),
            bool(exhaustive),
            counts,
            path_bytes(None if cache is None else Path(cache).absolute()),
            os.fsencode(" ".join(sys.argv) if workload is None else workload),
        )
        self._devices = listed(devices)
        _core.check_devices(self._devices or "gpu")
        self._meter = meter
        self._quiet = quiet
        self._displaced = False
        self._ranks = Ranks()
        self._tuner: _core.LimitTuner | None = None
        self._report: PowerLimitReport | None = None
        self._guard = Guard()

    def on_train_begin(self) -> None:
        self._displaced = False

    def on_step_begin(self) -> None:
        if self._displaced:
            return
        with self._guard:
            tuner = self._tuner or self._begin()
            try:
                tuner.step()
            except BaseException:  # From a selector, another rank's death, or Ctrl-C.
                tuner.finish()
                raise

    def on_epoch_end(self) -> None:
        if self._tuner:
            self._tuner.pause()

    on_evaluate_begin = on_epoch_end

    def on_evaluate(self, metric: float | None = None) -> None:
        if self._tuner:
            self._tuner.discard()

    def on_train_end(self) -> None:
        """Restore the limit. It is also called at exit."""
        self._guard.when_free(self._finish)

    def _finish(self) -> None:
        if running.pop(self, None) != os.getpid() or not self._tuner:
            return
        self._tuner.finish()
        self._report, self._tuner = self.report(), None
        if self._ranks.speaks and not self._quiet:
            print(self._report._text, end="", file=sys.stderr, flush=True)

    def __exit__(self, kind: object = None, *rest: object) -> None:
        if kind is None and not self._tuner and not self._report:
            self._ranks.warn("not-tuned", f"no limit was tuned, because {_NO_STEP}")
        super().__exit__(kind, *rest)

    def report(self) -> PowerLimitReport:
        """Of the training so far, or of the last one."""
        with self._guard.lock:
            if self._tuner:
                return PowerLimitReport(*self._tuner.report())
        if not self._report:
            raise _core.Error(_NO_STEP)
        return self._report

    def _begin(self) -> _core.LimitTuner:
        # In a notebook, an exception may have ended an earlier training on the same GPUs.
        for earlier in [
            other
            for other in running
            if isinstance(other, PowerLimitOptimizer)
            and (other._devices in ("", self._devices) or not self._devices)
        ]:
            earlier.on_train_end()
            earlier._displaced = True
        devices = self._devices or own_gpus()
        self._ranks = Ranks()
        windows = self._meter._source() if self._meter else None
        self._tuner = tuner = _core.LimitTuner(
            self._options, self._ranks, devices, windows, gpu_sync.synchronize
        )
        running[self] = os.getpid()
        try:
            if tuner.active() and self._meter:
                self._meter._check_devices(",".join(tuner.own_ids()))
        except BaseException:
            tuner.finish()
            raise
        return tuner

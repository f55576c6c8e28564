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
from joulemark.optimize._limit.report import PowerLimitReport
from joulemark.optimize._limit.selectors import Selector, parts_of
from joulemark.optimize._tuning import Ranks, TuningOptimizer, running

if TYPE_CHECKING:
    from joulemark._arguments import Devices, FilePath


class PowerLimitOptimizer(TuningOptimizer[_core.LimitTuner, PowerLimitReport]):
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
        super().__init__(PowerLimitReport, "Use `optimizer.steps(loader)`", quiet)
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
            workload is None,
        )
        self._devices = listed(devices)
        _core.check_devices(self._devices or "gpu")
        self._meter = meter
        self._displaced = False

    def on_train_begin(self) -> None:
        self._displaced = False

    def on_step_begin(self) -> None:
        if self._displaced:
            return
        with self._guard:
            self._advance((self._tuner or self._begin()).step)

    def on_evaluate(self, metric: float | None = None) -> None:
        if self._tuner:
            self._tuner.discard()

    def __exit__(self, kind: object = None, *rest: object) -> None:
        if kind is None and not self._tuner and not self._report:
            self._ranks.warn("not-tuned", f"no limit was tuned, because {self._no_step}")
        super().__exit__(kind, *rest)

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
        return tuner

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeVar

from joulemark import _core
from joulemark._arguments import listed, path_bytes, whole
from joulemark._measure import gpu_sync
from joulemark._measure.meter import Meter
from joulemark._training.gpus import own_gpus
from joulemark.optimize._setting.report import ClockReport, PowerLimitReport, SettingReport
from joulemark.optimize._setting.selectors import Selector, parts_of
from joulemark.optimize._tuning import Ranks, TuningOptimizer, running
from joulemark.optimize._work import amount_of

if TYPE_CHECKING:
    from joulemark._arguments import Devices, FilePath

Report = TypeVar("Report", bound=SettingReport)


class _SettingOptimizer(TuningOptimizer[_core.SettingTuner, Report]):
    def __init__(
        self,
        make_report: type[Report],
        selector: Selector | None,
        counts: dict[str, int],
        *,
        devices: Devices,
        exhaustive: bool,
        cache: FilePath | None,
        workload: str | None,
        meter: Meter | None,
        quiet: bool,
    ) -> None:
        super().__init__(make_report, "Use `optimizer.steps(loader)`", quiet)
        wait, warmup, measured, step = (whole(count, name) for name, count in counts.items())
        self._options = _core.TuningOptions(
            make_report is ClockReport,
            parts_of(selector),
            bool(exhaustive),
            (wait, warmup, measured, step),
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

    def add_work(self, **amounts: SupportsFloat) -> None:
        amount = amount_of(amounts)
        with self._guard:
            if self._tuner:
                self._tuner.add_work(amount)

    def on_evaluate(self, metric: float | None = None) -> None:
        if self._tuner:
            self._tuner.discard()

    def __exit__(self, kind: object = None, *rest: object) -> Any:
        if kind is None and not self._tuner and not self._report:
            self._ranks.warn("not-tuned", f"nothing was tuned, because {self._no_step}")
        return super().__exit__(kind, *rest)

    def _begin(self) -> _core.SettingTuner:
        self._ranks = Ranks(named=bool(self._devices))
        # In a notebook, an exception may have ended an earlier training on the same GPUs.
        for earlier in [
            other
            for other in running
            if isinstance(other, _SettingOptimizer)
            and (other._devices in ("", self._devices) or not self._devices)
        ]:
            earlier.on_train_end()
            earlier._displaced = True
            if earlier._make_report is not self._make_report:
                names = f"{type(self).__name__} takes the place of {type(earlier).__name__}"
                self._ranks.warn("not-tuned", f"{names}, since a GPU has one optimizer at a time.")
        devices = self._devices or own_gpus()
        windows = self._meter._source() if self._meter else None
        self._tuner = tuner = _core.SettingTuner(
            self._options, self._ranks, devices, windows, gpu_sync.synchronize
        )
        running[self] = os.getpid()
        return tuner


class PowerLimitOptimizer(_SettingOptimizer[PowerLimitReport]):
    """Finds the best power limit while a loop runs, holds it, and goes on checking it.

    It needs only `on_step_begin`, which `steps(loader)` sends. It searches again when the work
    changes, and the limit goes back to what it was however the process ends. If it may not set
    limits, it says so once and does nothing. All ranks must take equally many steps.

    `selector` is by default `Cost(0.5)`. `devices` are by default the GPUs that this process uses.
    After `wait_steps`, each probe gets at least `warmup_steps` and then `measured_steps`; limits
    are `limit_step` watts apart. `cache` is a file that keeps curves by GPU model and `workload`,
    by default the command line. `meter` is a running one to use. Unless `quiet`, the first rank
    prints the report at the end.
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
        counts = {
            "wait_steps": wait_steps,
            "warmup_steps": warmup_steps,
            "measured_steps": measured_steps,
            "limit_step": limit_step,
        }
        super().__init__(
            PowerLimitReport,
            selector,
            counts,
            devices=devices,
            exhaustive=exhaustive,
            cache=cache,
            workload=workload,
            meter=meter,
            quiet=quiet,
        )


class ClockOptimizer(_SettingOptimizer[ClockReport]):
    """As `PowerLimitOptimizer`, for the GPUs' clock. Clocks are `clock_step` MHz apart.

    It never goes above the clock that a GPU reached in the first steps, and leaves alone one that
    shows a lock. On NVIDIA GPUs it needs joulemarkd's `--clocks`, or as root, JOULEMARK_CLOCKS.
    """

    def __init__(
        self,
        selector: Selector | None = None,
        *,
        devices: Devices = None,
        wait_steps: int = 1,
        warmup_steps: int = 10,
        measured_steps: int = 40,
        clock_step: int = 30,
        exhaustive: bool = False,
        cache: FilePath | None = None,
        workload: str | None = None,
        meter: Meter | None = None,
        quiet: bool = False,
    ) -> None:
        counts = {
            "wait_steps": wait_steps,
            "warmup_steps": warmup_steps,
            "measured_steps": measured_steps,
            "clock_step": clock_step,
        }
        super().__init__(
            ClockReport,
            selector,
            counts,
            devices=devices,
            exhaustive=exhaustive,
            cache=cache,
            workload=workload,
            meter=meter,
            quiet=quiet,
        )

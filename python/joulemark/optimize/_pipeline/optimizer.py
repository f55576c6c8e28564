from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Literal

from joulemark import _core
from joulemark._arguments import listed, whole
from joulemark._measure import gpu_sync
from joulemark._training.gpus import own_gpus
from joulemark.optimize._pipeline.schedule import WatchedSchedule
from joulemark.optimize._tuning import Ranks, TuningOptimizer, TuningReport, running

if TYPE_CHECKING:
    from joulemark._arguments import Devices


class PipelineReport(TuningReport):
    """The profile, the plan and the measured saving. Printing it gives the summary."""


class PipelineOptimizer(TuningOptimizer[_core.PipelineTuner, PipelineReport]):
    """Lowers the GPU clock of a pipeline's operations wherever that does not delay a step.

    Make one on every rank. With a `schedule` of torch.distributed.pipelining, it follows each call
    of `schedule.step`. Another engine sends `on_step_begin` and `on_step_end`, and calls `begin`
    and `end`. The clocks are released however the process ends. If it may not set them, it says so
    once and does nothing.

    `devices` is this rank's GPU. `replica` names its pipeline among the data-parallel ones. After
    `wait_steps`, it profiles at `probed_clocks` clocks. With `sync`, each operation's edges wait
    for PyTorch's current stream. Unless `quiet`, the first rank prints the report at the end.
    """

    def __init__(
        self,
        schedule: object = None,
        *,
        devices: Devices = None,
        replica: int | None = None,
        wait_steps: int = 2,
        probed_clocks: int = 8,
        sync: bool = True,
        quiet: bool = False,
    ) -> None:
        self._schedule = None if schedule is None else WatchedSchedule(schedule)
        remedy = "Ask after one" if self._schedule else "Use its `steps(loader)`"
        super().__init__(PipelineReport, remedy, quiet)
        if replica is None:
            replica = self._schedule.replica() if self._schedule else 0
        self._options = _core.PipelineOptions(
            whole(wait_steps, "wait_steps"),
            whole(probed_clocks, "probed_clocks"),
            whole(replica, "replica"),
        )
        stage_gpu = self._schedule.gpu() if self._schedule else ""
        self._named = bool(listed(devices))
        self._devices = listed(devices) or stage_gpu
        _core.check_devices(self._devices or "gpu")
        named = re.fullmatch(r"cuda:(\d+)", stage_gpu or self._devices)
        self._ordinal = int(named[1]) if named else None
        self._sync = sync
        self._straggler: tuple[float, int | None] | None = None
        if self._schedule:
            self._schedule.attach(self)

    def on_train_begin(self) -> None:
        if self._schedule:
            self._schedule.attach(self)

    def on_step_begin(self) -> None:
        if not self._schedule:
            self._begin_step()

    def on_step_end(self) -> None:
        if not self._schedule:
            self._end_step()

    def begin(self, instruction: Literal["forward", "backward"], stage: int) -> None:
        """A stage has the input of its next microbatch, and starts to work on it."""
        if instruction not in ("forward", "backward"):
            raise _core.UsageError(
                f"the instruction is {instruction!r}. Give 'forward' or 'backward'."
            )
        if tuner := self._tuner:
            self._wait_for_gpu(tuner)
            tuner.begin(instruction == "backward", whole(stage, "stage"))

    def end(self) -> None:
        """That work has been queued, and its result has yet to be sent."""
        if tuner := self._tuner:
            self._wait_for_gpu(tuner)
            tuner.end()

    def set_straggler(self, slowdown: float | None, replica: int | None = None) -> None:
        """Another pipeline's steps take `slowdown` times as long as usual; None when that is over.

        One rank may call it for all. If the slow pipeline is in this job, name its `replica`.
        """
        if slowdown is not None and not 1 <= slowdown <= 100:
            raise _core.UsageError(f"slowdown is {slowdown}. Give a factor from 1 to 100, or None.")
        straggler = float(slowdown or 1), None if replica is None else whole(replica, "replica")
        with self._guard.lock:
            if self._tuner:
                self._tuner.set_straggler(*straggler)
            self._straggler = straggler

    def on_evaluate(self, metric: float | None = None) -> None:
        self.on_evaluate_begin()

    def _finish(self) -> None:
        if self._schedule:
            self._schedule.detach()
        super()._finish()

    def _begin_step(self) -> None:
        if not self._tuner:
            self._ranks = Ranks(self._ordinal, named=self._named)
            self._tuner = _core.PipelineTuner(
                self._options, self._ranks, self._devices or own_gpus()
            )
            running[self] = os.getpid()
            if self._straggler:
                self._tuner.set_straggler(*self._straggler)
        with self._guard:
            self._tuner.begin_step()

    def _end_step(self) -> None:
        with self._guard:
            if self._tuner:
                self._advance(self._tuner.end_step)

    def _refuse(self, cause: str, remedy: str) -> None:
        if self._tuner:
            self._tuner.refuse(cause, remedy)

    def _wait_for_gpu(self, tuner: _core.PipelineTuner) -> None:
        if self._sync and tuner.in_step():
            gpu_sync.synchronize_stream(self._ordinal)

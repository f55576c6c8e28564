"""Measures one test's function, and holds it to its baseline."""

from __future__ import annotations

import dataclasses
import inspect
import json
import math
import statistics
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

from joulemark import _core
from joulemark._measure import gpu_sync
from joulemark._measure.meter import Meter
from joulemark._report import Report

if TYPE_CHECKING:
    from joulemark._arguments import Devices

Result = TypeVar("Result")

# No unit that the function might declare for itself.
_UNIT = "test call"


@dataclasses.dataclass(frozen=True)
class Plan:
    """The arguments of the marker."""

    rounds: int = 5
    seconds: float = 1.0
    warmup: int = 1
    devices: Devices = None

    def __post_init__(self) -> None:
        if not (self.rounds >= 2 and 0 < self.seconds < math.inf and self.warmup >= 0):
            raise ValueError(
                "it needs 2 rounds or more, seconds above 0, and a warmup of 0 or more"
            )


class EnergyFixture:
    """Call it with a function and its arguments. It returns what the function does.

    Afterwards, `joules` and `seconds` are the means for one call, and `reports` has each round's.
    """

    def __init__(
        self, plan: Plan | None, baseline: list[_core.Report] | None, limit: float | None
    ) -> None:
        """Without a plan, it only calls the function."""
        self.reports: list[Report] = []
        self.comparison: dict[str, Any] | None = None  # With the baseline, as `diff` gives it.
        self._plan = plan
        self._baseline = baseline
        self._limit = limit

    @property
    def joules(self) -> float | None:
        """Of the measured devices; or where there are none, the estimate."""
        figures = self._joules_by_round()
        return statistics.fmean(figures) if figures else None

    @property
    def seconds(self) -> float | None:
        figures = self._each("seconds")
        return statistics.fmean(figures) if figures else None

    @property
    def measured(self) -> bool:
        return any(report.measured_joules for report in self.reports)

    def _joules_by_round(self) -> list[float]:
        return self._each("measured_joules" if self.measured else "estimated_joules")

    def _each(self, key: str) -> list[float]:
        totals = [(getattr(report, key), report._core) for report in self.reports]
        return [total / core.work_in(None, _UNIT) for total, core in totals if total is not None]

    def __call__(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        __tracebackhide__ = True
        if self.reports:
            pytest.fail("the energy fixture measures one function for each test. Split the test.")
        result: list[Result] = []

        def call() -> None:
            result[:] = [function(*args, **kwargs)]
            if inspect.isawaitable(result[0]) or inspect.isgenerator(result[0]):
                pytest.fail(
                    "the function returned a coroutine or a generator, whose work has not begun. "
                    "Give one that finishes it, such as `lambda: asyncio.run(work())`."
                )

        if not (plan := self._plan):
            call()
            return result[0]
        for _ in range(plan.warmup):
            call()
        # Where the first rounds cannot tell, as many again often can.
        for _ in range(3):
            self.reports += [_round(call, plan) for _ in range(plan.rounds)]
            failure, may_clear = self._compare()
            if not may_clear:
                break
        if failure:
            pytest.fail(failure, pytrace=False)
        return result[0]

    def _compare(self) -> tuple[str, bool]:
        """Why the gate fails, if it does, and whether more rounds could change that."""
        if not self._baseline:
            return "", False
        try:
            runs = [report._core for report in self.reports]
            text, content, unsound = _core.diff(self._baseline, runs, self._limit, _UNIT)
        except _core.Error as error:
            return str(error), False
        verdict = json.loads(content)
        self.comparison = verdict["comparisons"][0]
        if self._limit is None:
            return "", False
        rise = f"rose by more than {100 * self._limit:g}%"
        if verdict["exceeds"]:
            return f"energy {rise}\n\n{text}", False
        if unsound:
            return f"this run lacks readings that the baseline has\n\n{text}", False
        if verdict["inconclusive"]:
            return f"it is not known whether energy {rise}\n\n{text}", True
        return "", False


def _round(call: Callable[[], None], plan: Plan) -> Report:
    """It repeats the call for long enough that a slow sensor's edges do not matter."""
    gpu_sync.synchronize()
    with Meter(plan.devices) as meter, meter.measure("round") as window:
        calls, start = 0, time.monotonic()
        while not calls or time.monotonic() - start < plan.seconds:
            call()
            calls += 1
        window.add_work(**{_UNIT: calls})
    return meter.report()

"""The running account of a training job's energy, across ranks and across checkpoints."""

from __future__ import annotations

import collections
import dataclasses
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from joulemark._arguments import listed
from joulemark._measure.meter import Meter
from joulemark._training import distributed

if TYPE_CHECKING:
    from joulemark._arguments import Devices

_INTERVAL = 0.1  # Totals need no more.
# A reading may be 0.1 s old, so a rate over a short stretch would be far off.
_SHORTEST_STRETCH = 2.0
_WANTED_STRETCH = 10.0
_ENERGIES = ("measured_joules", "estimated_joules", "gap_seconds")

Amounts = Mapping[str, float]


@dataclasses.dataclass(frozen=True)
class _Entry:
    time: float
    joules: float
    work: dict[str, float]


class Ledger:
    """It measures from its construction, by all ranks together.

    `work` gives this rank's samples and tokens so far. `carried` is an earlier ledger's `state()`.
    """

    def __init__(
        self, devices: Devices, work: Callable[[], Amounts], step: int, carried: Amounts
    ) -> None:
        self._carried = {key: float(carried.get(key, 0)) for key in _ENERGIES}
        self._totals = dict(self._carried)
        self._work = work
        part = distributed.own_part(listed(devices))
        self._meter = None if part == [] else Meter(part or devices, _INTERVAL)
        if self._meter:
            self._meter.start()
        self._first = _Entry(time.monotonic(), 0, {"step": step, "sample": 0, "token": 0})
        self._entries = collections.deque([self._first])

    def stop(self) -> None:
        if self._meter:
            self._meter.stop()

    def state(self) -> dict[str, float]:
        """As of the latest `figures`."""
        return dict(self._totals)

    def figures(self, step: int, *, final: bool = False) -> dict[str, float]:
        """What to log. All ranks must call it together. The `final` rates are of the whole run."""
        amounts = self._work()
        if final:
            self.stop()
        devices, ranks = distributed.job_total(self._energies(), amounts)
        spent = {key: sum(device[key] for device in devices) for key in _ENERGIES}
        self._totals = {key: self._carried[key] + spent[key] for key in _ENERGIES}
        if not devices:
            return {}
        work = {"step": float(step)} | {unit: sum(rank[unit] for rank in ranks) for unit in amounts}
        entry = _Entry(time.monotonic(), spent["measured_joules"] + spent["estimated_joules"], work)
        figures = {"joules": self._totals["measured_joules"] + self._totals["estimated_joules"]}
        figures |= {
            key: total for key, total in self._totals.items() if total or key != "gap_seconds"
        }
        return figures | self._rates(entry, final)

    def _energies(self) -> dict[object, dict[str, float] | None]:
        return {
            key: None
            if device is None
            else {
                "measured_joules": device["joules"] * (device["method"] != "estimate"),
                "estimated_joules": device["joules"] * (device["method"] == "estimate"),
                "gap_seconds": device["gap_seconds"],
            }
            for key, device in distributed.devices_of(self._meter).items()
            if device is None or device["joules"] is not None
        }

    def _rates(self, entry: _Entry, final: bool) -> dict[str, float]:
        entries = self._entries
        while len(entries) > 1 and entry.time - entries[1].time >= _WANTED_STRETCH:
            entries.popleft()
        start = self._first if final else entries[0]
        entries.append(entry)
        if not final and entry.time - start.time < _SHORTEST_STRETCH:
            return {}
        return {
            f"joules_per_{unit}": (entry.joules - start.joules) / (amount - start.work[unit])
            for unit, amount in entry.work.items()
            if amount > start.work[unit]
        }

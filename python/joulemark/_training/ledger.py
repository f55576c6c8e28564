"""The running account of a training job's energy, across ranks and across checkpoints."""

from __future__ import annotations

import collections
import dataclasses
import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from joulemark._arguments import listed
from joulemark._measure import gpu_sync
from joulemark._measure.meter import Meter
from joulemark._messages import tell
from joulemark._training import distributed

if TYPE_CHECKING:
    from joulemark._arguments import Devices

_INTERVAL = 0.1  # Totals need no more.
# A reading may be 0.1 s old, so a rate over a short stretch would be far off.
_SHORTEST_STRETCH = 2.0
_WANTED_STRETCH = 10.0
_SHORTEST_EVALUATION = 0.5
_ENERGIES = ("measured_joules", "estimated_joules", "gap_seconds")
_EVALUATION = "evaluation_joules"

Amounts = Mapping[str, float]


@dataclasses.dataclass(frozen=True)
class _Entry:
    time: float
    # These two are by device, since a GPU may turn out to be unused.
    joules: dict[object, float]
    seconds: dict[object, float]  # That its readings cover.
    work: dict[str, float]
    evaluated: float = 0  # The joules of this ledger's evaluations so far.

    def since(self, start: _Entry) -> float:
        return sum(joules - start.joules.get(key, 0) for key, joules in self.joules.items())

    def watts_since(self, start: _Entry) -> float:
        """Each device is read at moments of its own, so no one clock fits all."""
        return sum(
            (joules - start.joules.get(key, 0)) / length
            for key, joules in self.joules.items()
            if (length := self.seconds[key] - start.seconds.get(key, 0)) > 0
        )


class Ledger:
    """It measures from its construction, by all ranks together.

    `work` gives this rank's samples and tokens so far. `carried` is an earlier ledger's `state()`.
    """

    def __init__(
        self, devices: Devices, work: Callable[[], Amounts], step: int, carried: Amounts
    ) -> None:
        self._carried = {key: float(carried.get(key, 0)) for key in (*_ENERGIES, _EVALUATION)}
        self._totals = dict(self._carried)
        self._work = work
        self._named = devices is not None
        part, processes = distributed.own_part(listed(devices)) or (devices, [])
        self._meter = None if part == [] and processes else Meter(part, _INTERVAL)
        if self._meter:
            self._meter._core.count_as_job(processes)
            self._meter.start()
        self._first = _Entry(time.monotonic(), {}, {}, {"step": step, "sample": 0, "token": 0})
        self._entries = collections.deque([self._first])
        self._evaluating = self._has_told = False

    def stop(self) -> None:
        if self._meter:
            self._meter.stop()

    def state(self) -> dict[str, float]:
        """As of the latest `figures`."""
        return dict(self._totals)

    def set_evaluating(self, evaluating: bool, step: int) -> dict[str, float]:
        """Says what the time from now on is spent on. It is otherwise as `figures`."""
        gpu_sync.synchronize()
        figures = self.figures(step)
        self._evaluating = evaluating
        return figures

    def figures(self, step: int, *, final: bool = False) -> dict[str, float]:
        """What to log. All ranks must call it together. The `final` rates are of the whole run."""
        amounts = self._work()
        if final:
            self.stop()
        found, ranks = distributed.job_devices(self._meter, amounts, named=self._named)
        devices = {key: device for key, device in found.items() if device["joules"] is not None}
        spent = dict.fromkeys(_ENERGIES, 0.0)
        for device in devices.values():
            kind = "estimated" if device["method"] == "estimate" else "measured"
            spent[f"{kind}_joules"] += device["joules"]
            spent["gap_seconds"] += device["gap_seconds"]
        self._totals |= {key: self._carried[key] + spent[key] for key in _ENERGIES}
        # A GPU may have no figure yet just after the start.
        if final or time.monotonic() - self._first.time > _SHORTEST_STRETCH:
            self._tell_of_missing_sensors(devices.values())
        if not devices:
            return {}
        work = {"step": float(step)} | {unit: sum(rank[unit] for rank in ranks) for unit in amounts}
        joules = {key: device["joules"] for key, device in devices.items()}
        seconds = {key: joules[key] / (devices[key]["mean_watts"] or math.inf) for key in devices}
        entry = _Entry(time.monotonic(), joules, seconds, work)
        last = self._entries[-1]
        evaluated = last.evaluated + (self._spent_since(last, entry) if self._evaluating else 0)
        if final:
            self._tell_of_assumed_gpus(devices.values())
        entry = dataclasses.replace(entry, evaluated=evaluated)
        self._totals[_EVALUATION] = self._carried[_EVALUATION] + evaluated
        figures = {"joules": self._totals["measured_joules"] + self._totals["estimated_joules"]}
        figures |= {
            key: total for key, total in self._totals.items() if total or key in _ENERGIES[:2]
        }
        return figures | self._rates(entry, final)

    def _spent_since(self, last: _Entry, entry: _Entry) -> float:
        """A stretch that is too short for the sensors gets the mean power so far."""
        length, first = entry.time - last.time, self._first
        if length < _SHORTEST_EVALUATION:
            return entry.watts_since(first) * length
        return max(entry.since(last), 0)

    def _tell_of_missing_sensors(self, devices: Collection[Mapping[str, Any]]) -> None:
        if self._has_told:
            return
        self._has_told = True
        if all(device["method"] == "estimate" for device in devices) and distributed.is_first():
            what = "joules and watts are estimates" if devices else "logs have no joules"
            tell(f"no sensor is read, so this training's {what}. `joulemark doctor` says why.")

    def _tell_of_assumed_gpus(self, devices: Iterable[Mapping[str, Any]]) -> None:
        gpus = [device for device in devices if device["id"].startswith("gpu")]
        is_guess = len(gpus) > 1 and not self._named and not any(gpu["used"] for gpu in gpus)
        if is_guess and distributed.is_first():
            tell(
                f"the driver did not show which GPUs this training used, so its joules cover all "
                f"{len(gpus)}. Name its own, as in EnergyCallback(devices='cuda:0,cpu,ram')."
            )

    def _rates(self, entry: _Entry, final: bool) -> dict[str, float]:
        entries = self._entries
        while len(entries) > 1 and entry.time - entries[1].time >= _WANTED_STRETCH:
            entries.popleft()
        start = self._first if final else entries[0]
        entries.append(entry)
        if not final and entry.time - start.time < _SHORTEST_STRETCH:
            return {}
        spent = entry.since(start)
        trained = spent - (entry.evaluated - start.evaluated)
        return {"watts": entry.watts_since(start)} | {
            f"joules_per_{unit}": trained / (amount - start.work[unit])
            for unit, amount in entry.work.items()
            if amount > start.work[unit]
        }

"""The running account of a training job's energy, across ranks and across checkpoints."""

from __future__ import annotations

import collections
import dataclasses
import json
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, SupportsFloat

import torch
from torch import distributed

from joulemark._meter import Meter
from joulemark.torch._values import tensors_in

if TYPE_CHECKING:
    from joulemark._arguments import Devices

CountTokens = Callable[[Any], SupportsFloat]

# A reading may be 0.1 s old, so a rate over a short stretch would be far off.
_SHORTEST_STRETCH = 2.0
_WANTED_STRETCH = 10.0
_ENERGIES = ("measured_joules", "estimated_joules", "gap_seconds")


@dataclasses.dataclass(frozen=True)
class _Entry:
    time: float
    joules: float
    work: dict[str, float]


def _tokens_in(batch: object) -> Any:
    if not isinstance(batch, Mapping):
        return 0
    ids, mask = batch.get("input_ids"), batch.get("attention_mask")
    if not isinstance(ids, torch.Tensor):
        return 0
    if isinstance(mask, torch.Tensor) and mask.shape == ids.shape:
        return mask.count_nonzero()
    return ids.numel()


def _from_all_ranks(own: Any) -> list[Any]:
    if not (distributed.is_available() and distributed.is_initialized()):
        return [own]
    gathered = [None] * distributed.get_world_size()
    distributed.all_gather_object(gathered, own)
    return gathered


class Ledger:
    """It measures from its construction. `carried` is an earlier ledger's `state()`."""

    def __init__(
        self, devices: Devices, tokens: CountTokens | None, step: int, carried: Mapping[str, float]
    ) -> None:
        self._carried = {key: float(carried.get(key, 0)) for key in _ENERGIES}
        self._totals = dict(self._carried)
        self._count_tokens = tokens or _tokens_in
        self._samples = 0
        self._tokens: Any = 0  # It stays on the GPU until it is logged.
        self._meter = Meter(devices)
        self._meter.start()
        self._first = _Entry(time.monotonic(), 0, {"step": step, "sample": 0, "token": 0})
        self._entries = collections.deque([self._first])

    def add_batch(self, batch: object) -> None:
        main = batch.get("input_ids", batch) if isinstance(batch, Mapping) else batch
        self._samples += next((len(own) for own in tensors_in(main) if own.dim()), 0)
        self._tokens = self._tokens + self._count_tokens(batch)

    def stop(self) -> None:
        self._meter.stop()

    def state(self) -> dict[str, float]:
        """As of the latest `figures`."""
        return dict(self._totals)

    def figures(self, step: int, *, final: bool = False) -> dict[str, float]:
        """What to log. All ranks must call it together. The `final` rates are of the whole run."""
        tokens = float(self._tokens)
        if final:
            self.stop()
        ranks = _from_all_ranks((self._energies(), self._samples, tokens))
        # Ranks on one host see the same CPU, and often the same GPUs.
        devices: dict[object, dict[str, float]] = {}
        for own, _, _ in ranks:
            devices = own | devices
        spent = {key: sum(own[key] for own in devices.values()) for key in _ENERGIES}
        self._totals = {key: self._carried[key] + spent[key] for key in _ENERGIES}
        if not devices:
            return {}
        work = {"step": step, "sample": sum(r[1] for r in ranks), "token": sum(r[2] for r in ranks)}
        entry = _Entry(time.monotonic(), spent["measured_joules"] + spent["estimated_joules"], work)
        figures = {"joules": self._totals["measured_joules"] + self._totals["estimated_joules"]}
        figures |= {key: own for key, own in self._totals.items() if own or key != "gap_seconds"}
        return figures | self._rates(entry, final)

    def _energies(self) -> dict[object, dict[str, float]]:
        devices = json.loads(self._meter._core.totals().json())["devices"]
        return {
            device.get("uuid") or (device["host"], device["id"]): {
                "measured_joules": device["joules"] * (device["method"] != "estimate"),
                "estimated_joules": device["joules"] * (device["method"] == "estimate"),
                "gap_seconds": device["gap_seconds"],
            }
            for device in devices
            if device["in_total"] and device["joules"] is not None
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

from __future__ import annotations

import time
import warnings
from typing import NamedTuple

from joulemark import _core, _ranks, _sync
from joulemark._meter import Meter
from joulemark.optimize._gpus import own_gpus


class Spent(NamedTuple):
    joules: float
    seconds: float
    metric: float | None


class Spending:
    """What a job has spent since this was made. All ranks call it together, and get the same.

    Without `devices`, it counts the GPUs, or if there are none, what else is measured. Estimates
    count only where nothing is. With `joules=False`, it only keeps the time.
    """

    def __init__(self, devices: str, *, joules: bool = True) -> None:
        self._devices = devices or own_gpus()
        self._named = bool(devices)
        self._meter = None
        self._warned: set[str] = set()
        if joules:
            self._meter = Meter(devices or f"{self._devices},cpu,ram")
            self._meter.start()
        self._start = time.monotonic()

    def max_watts(self) -> float:
        """The sum of the GPUs' power limits."""
        assert self._meter
        keys = {own["id"]: key for key, own in _ranks.devices_of(self._meter).items()}
        limits = {
            keys[own]: watts for own, watts in _core.power_limits(self._devices) if own in keys
        }
        if total := sum(_ranks.each_once(_ranks.gather(limits))):
            return total
        raise _core.UsageError(
            "cost weighs time by the GPUs' power limits, and there are none. Give max_watts."
        )

    def so_far(self, metric: float | None = None) -> Spent:
        """The metric is that of the first rank that has one."""
        _sync.synchronize()
        own = _ranks.devices_of(self._meter) if self._meter else {}
        ranks = _ranks.gather(
            (own, time.monotonic() - self._start, None if metric is None else float(metric))
        )
        devices = _ranks.each_once([devices for devices, _, _ in ranks])
        gpus = [device for device in devices if device["id"].startswith("gpu") and not self._named]
        devices = gpus or devices
        counted = [device for device in devices if device["method"] != "estimate"] or devices
        if any(device["method"] == "estimate" for device in counted):
            self._warn("nothing here has a sensor, so energy is an estimate")
        if self._meter and (not counted or any(device["gap_seconds"] > 1 for device in counted)):
            self._warn("some energy could not be read, so less is counted than was spent")
        return Spent(
            sum(device["joules"] or 0 for device in counted),
            max(seconds for _, seconds, _ in ranks),
            next((metric for _, _, metric in ranks if metric is not None), None),
        )

    def stop(self) -> None:
        if self._meter:
            self._meter.stop()

    def _warn(self, message: str) -> None:
        if message not in self._warned and _ranks.is_first():
            warnings.warn(f"joulemark: {message}. See `joulemark doctor`.", stacklevel=2)
        self._warned.add(message)

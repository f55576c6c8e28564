from __future__ import annotations

import socket
import time
import warnings
from typing import NamedTuple

from joulemark import _core
from joulemark._measure import gpu_sync
from joulemark._measure.meter import Meter
from joulemark._training import distributed
from joulemark._training.gpus import own_gpus


class Spent(NamedTuple):
    joules: float
    seconds: float
    metric: float | None
    estimated: bool


class Counted:
    """The devices whose energy counts: those named, or the GPUs, or without any, the rest."""

    def __init__(self, named: str) -> None:
        self.named = named
        self.first_choice = named or own_gpus() or "gpu"

    def max_watts(self) -> float:
        """The sum of the GPUs' power limits. All ranks call it together."""
        limits: dict[object, float] = {
            key if key.startswith("GPU-") else (socket.gethostname(), key): watts
            for key, watts in _core.power_limits(self.first_choice)
        }
        if total := sum(distributed.job_total(limits)):
            return total
        raise _core.UsageError(
            "cost weighs time by the GPUs' power limits, and there are none. Give max_watts."
        )


class Spending:
    """What a job has spent since this was made. All ranks call it together, and get the same.

    Estimates count only where nothing is measured. Without devices, it only keeps the time.
    """

    def __init__(self, counted: Counted | None) -> None:
        self._prefers_gpus = not (counted and counted.named)
        self._meter = None
        self._warned: set[str] = set()
        if counted:
            self._meter = Meter(counted.named or f"{counted.first_choice},cpu,ram")
            self._meter.start()
        self._start = time.monotonic()

    def so_far(self, metric: float | None = None) -> Spent:
        """The metric is that of the first rank that has one."""
        gpu_sync.synchronize()
        found, ranks = distributed.job_devices(
            self._meter,
            (time.monotonic() - self._start, None if metric is None else float(metric)),
            named=not self._prefers_gpus,
        )
        devices = list(found.values())
        gpus = [gpu for gpu in devices if gpu["id"].startswith("gpu") and self._prefers_gpus]
        devices = gpus or devices
        counted = [device for device in devices if device["method"] != "estimate"] or devices
        if estimated := any(device["method"] == "estimate" for device in counted):
            self._warn("nothing here has a sensor, so energy is an estimate")
        if self._meter and (not counted or any(device["gap_seconds"] > 1 for device in counted)):
            self._warn("some energy could not be read, so less is counted than was spent")
        return Spent(
            sum(device["joules"] or 0 for device in counted),
            max(seconds for seconds, _ in ranks),
            next((metric for _, metric in ranks if metric is not None), None),
            estimated,
        )

    def stop(self) -> None:
        if self._meter:
            self._meter.stop()

    def _warn(self, message: str) -> None:
        if message not in self._warned and distributed.is_first():
            warnings.warn(f"joulemark: {message}. See `joulemark doctor`.", stacklevel=2)
        self._warned.add(message)

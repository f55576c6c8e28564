"""The Meter that `measure` starts on first use."""

from __future__ import annotations

import _thread
import os

from joulemark import _core
from joulemark._arguments import duration, listed
from joulemark._measure.measurement import Measurement
from joulemark._measure.meter import Meter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    from joulemark._arguments import Devices, Duration, Work
    from joulemark._report import Report

    Function = TypeVar("Function", bound=Callable[..., Any])


class _Meters:
    """The first Meter has all visible devices. Others serve only requests that it cannot."""

    def __init__(self) -> None:
        self.lock = _thread.allocate_lock()
        self.started: list[tuple[str, Meter]] = []
        self.chosen: dict[tuple[str, str], Meter] = {}

    def serving(self, devices: str, interval: str) -> Meter:
        if (meter := self.chosen.get((devices, interval))) is not None:
            return meter
        with self.lock:
            if not self.started:
                self._start(None, interval)
            for own_interval, meter in self.started:
                if interval in ("", own_interval) and meter._core.has_devices(devices):
                    break
            else:
                meter = self._start(devices or None, interval)
            self.chosen[devices, interval] = meter
            return meter

    def _start(self, devices: str | None, interval: str) -> Meter:
        meter = Meter(devices, interval or None)
        meter.start()
        if not meter._core.has_devices(devices or ""):
            meter.stop()
            raise _core.Error(
                f"this machine has no {devices!r} to measure. See `joulemark doctor`."
            )
        self.started.append((interval, meter))
        return meter


_meters = _Meters()


def _forget_in_child() -> None:
    global _meters
    _meters = _Meters()


os.register_at_fork(after_in_child=_forget_in_child)

if TYPE_CHECKING:

    @overload
    def measure(name: Function) -> Function: ...
    @overload
    def measure(
        name: str | None = None,
        devices: Devices = None,
        interval: Duration = None,
        *,
        work: Work | None = None,
        sync: bool = True,
    ) -> Measurement: ...


def measure(
    name: str | Callable[..., Any] | None = None,
    devices: Devices = None,
    interval: Duration = None,
    *,
    work: Work | None = None,
    sync: bool = True,
) -> Measurement | Callable[..., Any]:
    """Measure a block, in a `with` statement that gives a Window, or each call of a function.

    It starts a shared Meter on first use, whose `joulemark.report()` has all calls. As a decorator
    it takes plain and async functions and generators, and by default uses the function's name.
    A generator is not measured while it is paused at a `yield`.

    `work` maps units to amounts, as in {"tokens": 512}. With `sync`, the edges wait for the GPU
    work that PyTorch, JAX or CuPy has queued.
    """
    if callable(name):
        return measure()(name)
    request = listed(devices), duration(interval)
    return Measurement(
        name,
        lambda label, interleaved: _meters.serving(*request)._open(label, request[0], interleaved),
        lambda: _meters.serving(*request),
        work,
        sync,
    )


def report() -> Report:
    """The report of the shared Meter, with every window and region since it started."""
    if not _meters.started:
        raise _core.Error(
            "nothing has been measured. Use joulemark.measure() first, or a Meter's own report()."
        )
    return _meters.started[0][1].report()

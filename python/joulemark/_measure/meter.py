from __future__ import annotations

import atexit
import os
import sys
from _weakref import ReferenceType

from joulemark import _core
from joulemark._arguments import check_name, duration, listed, path_bytes
from joulemark._measure import gpu_sync, region_timing
from joulemark._measure.measurement import Measurement
from joulemark._measure.window import NO_WORK, Window
from joulemark._report import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import TypeVar

    from joulemark._arguments import Devices, Duration, FilePath, Work
    from joulemark._measure.window import NamedWindows, Source

    Self = TypeVar("Self", bound="Meter")

_started: set[ReferenceType[Meter]] = set()
_new = object.__new__


class Meter:
    """Measures this machine from inside a program, on background threads.

    Use it in a `with` statement, or call `start()` and `stop()`. While it runs, it records every
    region of this process and of the children that it starts.

    The options are those of `joulemark run`; `interval` is in seconds, or as in "20ms".
    `window_log` is a new CSV file in Zeus's layout. With `sync`, the edges of windows wait for the
    GPU work that PyTorch, JAX or CuPy has queued.
    """

    def __init__(
        self,
        devices: Devices = None,
        interval: Duration = None,
        output: FilePath | None = None,
        *,
        config: FilePath | None = None,
        labels: Mapping[str, object] | None = None,
        require: Devices = None,
        sensors: Devices = None,
        estimates: bool | None = None,
        job: str | int | None = None,
        window_log: FilePath | None = None,
        sync: bool = True,
    ) -> None:
        self._sync = sync
        words = {"devices": listed(devices), "require": listed(require), "sensors": listed(sensors)}
        paths = {"output": output, "config": config, "window_log": window_log}
        self._core = _core.make_meter(
            words | {"interval": duration(interval), "job": "" if job is None else str(job)},
            {name: path_bytes(path) for name, path in paths.items()},
            estimates,
            {str(key): str(value) for key, value in dict(labels or {}).items()},
        )
        self._windows: NamedWindows = self._core

    def start(self) -> None:
        """Find the sensors and start recording. After `stop()`, it goes on, without the pause."""
        self._core.start()
        _started.add(ReferenceType(self, _started.discard))
        _copy_variables()

    def stop(self) -> None:
        """End open windows, and wait for each sensor's last reading."""
        try:
            # After a failure, the GPU may never finish.
            if self._sync and region_timing.is_behind() and not sys.exc_info()[0]:
                gpu_sync.synchronize()
        finally:
            region_timing.flush(last=True)
            self._core.stop()
            _copy_variables()

    def __enter__(self: Self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def begin(self, name: str, devices: Devices = None, *, sync: bool | None = None) -> None:
        """Open a window on some of the Meter's devices, by default all. Windows may overlap."""
        if type(name) is not str:  # Here and in `end`, each call saved is a tenth of the cost.
            check_name(name)
        if self._sync if sync is None else sync:
            gpu_sync.synchronize()
        self._windows.begin(name, "" if devices is None else listed(devices))

    def end(self, name: str, *, sync: bool | None = None) -> Window:
        """Close a window. This never waits for a sensor."""
        if type(name) is not str:
            check_name(name)
        try:
            if self._sync if sync is None else sync:
                gpu_sync.synchronize()
        finally:
            source = self._windows.end(name)
        window = _new(Window)  # Calling its __init__ would add a tenth to the cost.
        window.name, window._source, window._work = name, source, NO_WORK
        return window

    def cancel(self, name: str) -> None:
        """Close a window, and leave it out of reports."""
        check_name(name)
        self._windows.cancel(name)

    def measure(
        self,
        name: str | None = None,
        devices: Devices = None,
        *,
        work: Work | None = None,
        sync: bool | None = None,
    ) -> Measurement:
        """Like `joulemark.measure`, on this Meter."""
        chosen = listed(devices)
        return Measurement(
            name,
            lambda named, interleaved: self._open(named, chosen, interleaved),
            lambda: None,
            work,
            self._sync if sync is None else sync,
        )

    def power(self) -> dict[str, float | None]:
        """Each device's watts over about the last 100 ms; None if it has no recent reading."""
        return self._core.power()

    def report(self) -> Report:
        """Everything since the first `start()`, with its regions."""
        region_timing.flush()
        return Report(self._core.report(), self._core.unit())

    def _open(self, name: str, devices: str, interleaved: int) -> Source:
        return self._core.open(name, devices, interleaved)

    def _source(self) -> _core.Meter | _core.Replay:
        """Where C++ gets this Meter's windows."""
        return self._core


def _copy_variables() -> None:
    """Python keeps its own copy of the environment, which programs pass on to their children."""
    for name, value in _core.mark_variables().items():
        if value:
            os.environ[name] = os.fsdecode(value)
        else:
            os.environ.pop(name, None)


@atexit.register
def _shut_down() -> None:
    region_timing.flush(last=True)
    for reference in list(_started):
        if (meter := reference()) is not None:
            meter._core.shut_down()

"""Stand-ins for testing code that uses joulemark, without a GPU."""

from __future__ import annotations

from joulemark import _core
from joulemark._arguments import path_bytes
from joulemark._measure.meter import Meter
from joulemark._report import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from joulemark._arguments import FilePath
    from joulemark._measure.window import Source

__all__ = ["ReplayMeter"]


class ReplayMeter(Meter):
    """A Meter whose windows get their seconds and joules from a window log, ours or Zeus's.

    Each window that ends takes the next row of its name, or without `match_names`, the next row of
    all. It reads no sensor, waits for nothing, and works whether or not it was started.
    """

    def __init__(self, path: FilePath, *, match_names: bool = True) -> None:
        self._sync = False
        self._replay = _core.Replay(path_bytes(path), match_names)
        self._windows = _NamedReplays(self._replay)

    def start(self) -> None:
        """There is nothing to start."""

    def stop(self) -> None:
        """There is nothing to stop."""

    def power(self) -> dict[str, float | None]:
        """The mean watts of the window that ended last, or before any has, of the log's first."""
        return self._replay.power()

    def report(self) -> Report:
        """Of the windows played so far. The time between them is a gap."""
        return Report(self._replay.report())

    def _open(self, name: str, devices: str, interleaved: int) -> Source:
        return _Replayed(self._replay, name, devices)

    def _source(self) -> _core.Replay:
        return self._replay


class _NamedReplays:
    def __init__(self, replay: _core.Replay) -> None:
        self._replay = replay
        self._open: dict[str, Source] = {}

    def begin(self, name: str, devices: str, /) -> None:
        if name in self._open:
            raise _core.Error(f"the window {name!r} is already open. End or cancel it first.")
        self._open[name] = _Replayed(self._replay, name, devices)

    def end(self, name: str, /) -> Source:
        window = self.cancel(name)
        window.close()
        return window

    def cancel(self, name: str, /) -> Source:
        if name not in self._open:
            raise _core.Error(
                f"there is no open window {name!r}. Call begin() with that name first."
            )
        return self._open.pop(name)


class _Replayed:
    def __init__(self, replay: _core.Replay, name: str, devices: str) -> None:
        replay.check_devices(devices)
        self._replay = replay
        self._name = name
        self._devices = devices
        self._row: tuple[float, _core.Result] | None = None

    def close(self) -> None:
        self._row = self._replay.play(self._name, self._devices)

    def add_work(self, unit: str, amount: float, /) -> None:
        """A window log holds no work."""

    def seconds(self) -> float:
        return self._played()[0]

    def result(self) -> _core.Result:
        return self._played()[1]

    def _played(self) -> tuple[float, _core.Result]:
        if self._row is None:
            raise _core.Error(
                f"the window {self._name!r} is still open. Read it after it has ended."
            )
        return self._row

from __future__ import annotations

from joulemark import _core
from joulemark._arguments import path_bytes
from joulemark._figures import described, flat, flat_devices, per

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterable, Mapping
    from typing import Protocol, SupportsFloat

    from joulemark._arguments import FilePath

    class Source(Protocol):
        """A window of a real Meter, or of a replayed one."""

        def close(self) -> None: ...
        def add_work(self, unit: str, amount: float, /) -> None: ...
        def seconds(self) -> float: ...
        def result(self) -> _core.Result: ...

    class NamedWindows(Protocol):
        def begin(self, name: str, devices: str, /) -> None: ...
        def end(self, name: str, /) -> Source: ...
        def cancel(self, name: str, /) -> object: ...


NO_WORK: Mapping[str, float] = {}


class Window:
    """A measured stretch of time. Reading it while it is open raises `joulemark.Error`.

    The first read of its energy waits for a reading that covers its end, about 100 ms on a GPU.
    The figures then stay fixed. An unknown figure is None. Only a Meter makes one.
    """

    __slots__ = ("_source", "_work", "name")

    def __init__(self, name: str, source: Source) -> None:
        self.name = name
        self._source = source
        self._work = NO_WORK

    def __await__(self) -> Generator[object, None, Window]:
        """`await window` waits for its reading without holding up the event loop."""
        import asyncio

        yield from asyncio.to_thread(self._source.result).__await__()
        return self

    @property
    def seconds(self) -> float:
        return self._source.seconds()

    @property
    def joules(self) -> float | None:
        """Measured plus estimated, over its devices that are in the total.

        Windows of one name that are open at once share each instant equally.
        """
        return self._source.result()["joules"]

    @property
    def mean_watts(self) -> float | None:
        return per(self.joules, self.seconds)

    @property
    def whole_joules(self) -> float | None:
        """All energy of those devices while it was open, before any sharing."""
        return self._source.result()["whole_joules"]

    @property
    def measured_joules(self) -> float | None:
        return self._source.result()["measured_joules"]

    @property
    def estimated_joules(self) -> float | None:
        return self._source.result()["estimated_joules"]

    @property
    def error_joules(self) -> float | None:
        """One standard deviation, without the sensor's own gain error or an estimate's band."""
        return self._source.result()["error_joules"]

    @property
    def resolved(self) -> bool:
        """False where the sensor cannot tell it from its neighbors; `warnings` says why."""
        return self._source.result()["resolved"]

    @property
    def devices(self) -> dict[str, float | None]:
        """Joules by device id."""
        return dict(self._source.result()["devices"])

    @property
    def warnings(self) -> list[dict[str, str]]:
        """Its own and the run's. Each has a `code` and a `message`."""
        return list(self._source.result()["warnings"])

    def add_work(self, **amounts: SupportsFloat) -> None:
        """Add work while it is open, as in `add_work(tokens=512)`, for the report."""
        self._add_work(_core.checked_work(amounts))

    def _add_work(self, amounts: Iterable[tuple[str, float]]) -> None:
        for unit, amount in amounts:
            self._source.add_work(unit, amount)
            self._work = {**self._work, unit: self._work.get(unit, 0) + amount}

    def joules_per(self, unit: str) -> float | None:
        """Its energy for each unit of the work that was declared for it, such as "token"."""
        for name, amount in self._work.items():
            if _core.singular(name.lower()) == _core.singular(unit.lower()):
                return per(self.joules, amount)
        raise _core.Error(
            f"no work in {unit!r} was declared for the window {self.name!r}. "
            "Declare it with `work` or add_work()."
        )

    def to_flat_dict(self, prefix: str = "") -> dict[str, float]:
        """Its known figures as plain numbers, for any logger."""
        own = {"seconds": self.seconds, "mean_watts": self.mean_watts, "work": self._work}
        return flat({**self._source.result(), **own}, prefix) | flat_devices(self.devices, prefix)

    def save(self, path: FilePath) -> None:
        """Write its name, its warnings and `to_flat_dict()` as JSON."""
        import json

        if not path_bytes(path).lower().endswith(b".json"):
            raise _core.UsageError("a window is saved as JSON. End the file's name in .json.")
        content = {"name": self.name, **self.to_flat_dict(), "warnings": self.warnings}
        _core.replace_file(path_bytes(path), json.dumps(content, indent=2) + "\n")

    def __repr__(self) -> str:
        try:
            seconds = self.seconds
        except _core.Error:
            return f"<Window {self.name!r}: open>"
        energy = described(self.joules, self.estimated_joules)
        doubt = "" if self.resolved else ", unresolved"
        return f"<Window {self.name!r}: {energy} in {seconds:.4g} s{doubt}>"

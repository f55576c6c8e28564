from __future__ import annotations

from joulemark import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Protocol, SupportsFloat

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


class Window:
    """A measured stretch of time. Reading it while it is open raises `joulemark.Error`.

    The first read of its energy waits for a reading that covers its end, about 100 ms on a GPU.
    The figures then stay fixed. An unknown figure is None. Only a Meter makes one.
    """

    __slots__ = ("_source", "name")

    def __init__(self, name: str, source: Source) -> None:
        self.name = name
        self._source = source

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
        for unit, amount in _core.checked_work(amounts):
            self._source.add_work(unit, amount)

    def __repr__(self) -> str:
        try:
            seconds = self.seconds
        except _core.Error:
            return f"<Window {self.name!r}: open>"
        energy = "unknown energy" if self.joules is None else f"{self.joules:.4g} J"
        if self.estimated_joules:
            energy += f" ({self.estimated_joules:.4g} J estimated)"
        doubt = "" if self.resolved else ", unresolved"
        return f"<Window {self.name!r}: {energy} in {seconds:.4g} s{doubt}>"

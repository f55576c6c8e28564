from collections.abc import Iterable

from joulemark import _core
from joulemark.optimize._setting.selectors import (
    Measurement,
    Selector,
    measurements_of,
    parts_of,
    plain,
)


class _SettingSearch:
    def __init__(
        self,
        clocks: bool,
        settings: Iterable[float],
        selector: Selector | None,
        max_watts: float | None,
        exhaustive: bool,
    ) -> None:
        numbers = [float(setting) for setting in settings]
        self._core = _core.ExactSearch(
            clocks, numbers, parts_of(selector), max_watts, bool(exhaustive)
        )

    def ask(self) -> float | None:
        """The setting to measure next, starting with the highest; None when the search is over."""
        return None if (setting := self._core.ask()) is None else plain(setting)

    @property
    def best(self) -> float | None:
        """The best setting that was measured so far; None before the highest is."""
        return None if (setting := self._core.best()) is None else plain(setting)

    @property
    def measurements(self) -> list[Measurement]:
        """Highest first."""
        return measurements_of(self._core.measurements())


class PowerLimitSearch(_SettingSearch):
    """Finds the best of some power limits, from about half of them. It touches no hardware.

    `selector` is by default `Cost(0.5)`. `max_watts` is the sum of the GPUs' highest limits, by
    default the highest of `limits`. With `exhaustive`, or a selector of your own, all are probed.
    """

    def __init__(
        self,
        limits: Iterable[float],
        selector: Selector | None = None,
        *,
        max_watts: float | None = None,
        exhaustive: bool = False,
    ) -> None:
        super().__init__(False, limits, selector, max_watts, exhaustive)

    def tell(self, limit: float, joules: float, seconds: float) -> None:
        """What the same amount of work took under any of the limits."""
        self._core.tell(float(limit), float(joules), float(seconds))


class ClockSearch(_SettingSearch):
    """Finds the best of some clocks, in MHz, from at most six of them. It touches no hardware.

    The rest is as for `PowerLimitSearch`, but `max_watts` is by default what the highest draws.
    """

    def __init__(
        self,
        clocks: Iterable[float],
        selector: Selector | None = None,
        *,
        max_watts: float | None = None,
        exhaustive: bool = False,
    ) -> None:
        super().__init__(True, clocks, selector, max_watts, exhaustive)

    def tell(self, clock: float, joules: float, seconds: float) -> None:
        """What the same amount of work took at any of the clocks."""
        self._core.tell(float(clock), float(joules), float(seconds))

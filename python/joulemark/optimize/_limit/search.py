from collections.abc import Iterable

from joulemark import _core
from joulemark.optimize._limit.selectors import (
    Measurement,
    Selector,
    measurements_of,
    parts_of,
    plain,
)


class PowerLimitSearch:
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
        self._core = _core.PowerLimitSearch(
            [float(limit) for limit in limits], parts_of(selector), max_watts, bool(exhaustive)
        )

    def ask(self) -> float | None:
        """The limit to measure next, starting with the highest; None when the search is over."""
        return None if (limit := self._core.ask()) is None else plain(limit)

    def tell(self, limit: float, joules: float, seconds: float) -> None:
        """What the same amount of work took under any of the limits."""
        self._core.tell(float(limit), float(joules), float(seconds))

    @property
    def best(self) -> float | None:
        """The best limit that was measured so far; None before the highest is."""
        return None if (limit := self._core.best()) is None else plain(limit)

    @property
    def measurements(self) -> list[Measurement]:
        """Highest first."""
        return measurements_of(self._core.measurements())

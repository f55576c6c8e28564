"""What makes one setting better than another."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from joulemark import _core


class Measurement(NamedTuple):
    """What a fixed amount of work took, on all GPUs together, at a power limit or clock."""

    limit: float
    joules: float
    seconds: float

    @property
    def clock(self) -> float:
        """Where clocks are tuned, `limit` is one, in MHz."""
        return self.limit


@dataclasses.dataclass(frozen=True)
class Time:
    """The least time."""


@dataclasses.dataclass(frozen=True)
class Energy:
    """The least energy."""


@dataclasses.dataclass(frozen=True)
class Cost:
    """The least eta * joules + (1 - eta) * max_watts * seconds."""

    eta: float = 0.5

    def __post_init__(self) -> None:
        _core.check_selector(parts_of(self))


@dataclasses.dataclass(frozen=True)
class MaxSlowdown:
    """The least energy among the settings within `factor` times the time at the highest."""

    factor: float

    def __post_init__(self) -> None:
        _core.check_selector(parts_of(self))


Selector: TypeAlias = Time | Energy | Cost | MaxSlowdown | Callable[[list[Measurement]], float]


def plain(setting: float) -> float:
    """A whole one goes back as the int that it came as."""
    return int(setting) if setting.is_integer() else setting


def measurements_of(rows: list[_core._Row]) -> list[Measurement]:
    return [Measurement(plain(limit), joules, seconds) for limit, joules, seconds in rows]


def parts_of(selector: Selector | None) -> _core._Selector:
    match selector:
        case None:
            return parts_of(Cost())
        case Time():
            return 0, None, None
        case Energy():
            return 1, None, None
        case Cost(eta):
            return float(eta), None, None
        case MaxSlowdown(factor):
            return 1, float(factor), None
    if isinstance(selector, type) or not callable(selector):
        raise TypeError(
            f"the selector is {selector!r}; give Time(), Energy(), Cost(0.5), MaxSlowdown(1.05), "
            "or a function from a list of Measurements to a setting"
        )

    def choose(rows: list[_core._Row]) -> float:
        chosen: float | Measurement | None = selector(measurements_of(rows))
        if chosen is None:
            return math.nan
        return float(chosen.limit if isinstance(chosen, Measurement) else chosen)

    return 0, None, choose

"""What windows, regions and reports have in common."""

from __future__ import annotations

from joulemark._core import singular

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_TOTALS = ("joules", "measured_joules", "estimated_joules", "error_joules", "seconds", "mean_watts")


def described(joules: float | None, estimated: float | None) -> str:
    if joules is None:
        return "unknown energy"
    return f"{joules:.4g} J" + (f" ({estimated:.4g} J estimated)" if estimated else "")


def per(joules: float | None, amount: float | None) -> float | None:
    return joules / amount if joules is not None and amount else None


def flat(figures: Mapping[str, Any], prefix: str) -> dict[str, float]:
    """The known figures of an entry of the JSON result, under names that every logger takes."""
    found = {key: figures.get(key) for key in (*_TOTALS, "count", "resolved", "complete")}
    for unit, amount in figures.get("work", {}).items():
        found[f"joules_per_{plain(singular(unit))}"] = per(figures["joules"], amount)
    return {prefix + key: float(value) for key, value in found.items() if value is not None}


def flat_devices(joules: Mapping[str, float | None], prefix: str) -> dict[str, float]:
    return {
        f"{prefix}devices/{plain(name)}/joules": value
        for name, value in joules.items()
        if value is not None
    }


def plain(name: str) -> str:
    """MLflow refuses most punctuation in a key."""
    return "".join(char if char.isalnum() or char in "_-./" else "_" for char in name)

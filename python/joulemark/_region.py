from __future__ import annotations

from joulemark import _core
from joulemark._figures import described, flat, flat_devices, per

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class RegionResult:
    """All calls of one region, as `Report.region` gives them. An unknown figure is None."""

    def __init__(self, report: _core.Report, index: int, figures: dict[str, Any]) -> None:
        self._report = report
        self._index = index
        self.name: str = figures["name"]
        self.path: str = figures["path"]
        self.count: int = figures["count"]
        self.seconds: float | None = figures["seconds"]
        self.joules: float | None = figures["joules"]
        self.measured_joules: float | None = figures["measured_joules"]
        self.estimated_joules: float | None = figures["estimated_joules"]
        self.self_joules: float | None = figures["self_joules"]
        self.error_joules: float | None = figures["error_joules"]
        self.joules_per_call: float | None = figures["joules_per_call"]
        self.mean_watts: float | None = per(self.joules, self.seconds)
        self.resolved: bool = figures["resolved"]
        self.devices: dict[str, float | None] = figures["devices"]
        self.work: dict[str, float] = figures["work"]

    def joules_per(self, unit: str) -> float | None:
        """Its energy for each unit of the work that was declared for it or within it."""
        return per(self.joules, self._report.work_in(self._index, unit))

    def to_flat_dict(self, prefix: str = "") -> dict[str, float]:
        """Its known figures as plain numbers, for any logger."""
        return flat(vars(self), prefix) | flat_devices(self.devices, prefix)

    def __repr__(self) -> str:
        energy = described(self.joules, self.estimated_joules)
        doubt = "" if self.resolved else ", unresolved"
        return f"<RegionResult {self.path!r}: {energy} in {self.count} calls{doubt}>"

from __future__ import annotations

from joulemark import _core
from joulemark._arguments import duration, path_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    import pandas

    from joulemark._arguments import Duration, FilePath

_NESTED = {"devices": "joules", "work": "work", "joules_per_unit": "joules_per_unit"}
_REGION_COLUMNS = (
    "path name count seconds joules measured_joules estimated_joules self_joules error_joules "
    "resolved joules_per_call"
)


class Report:
    """The analysis of a recording. Printing it gives the summary of `joulemark report`."""

    def __init__(self, core: _core.Report) -> None:
        self._core = core

    def to_dict(self) -> dict[str, Any]:
        """The JSON result: joules, watts and seconds, with None for what is unknown."""
        import json

        result: dict[str, Any] = json.loads(self._core.json())
        return result

    def to_text(self, unit: str = "J") -> str:
        """The summary, in J, Wh or kWh."""
        return self._core.text(unit)

    def timeline(self) -> dict[str, list[tuple[float, float | None]]]:
        """For each device, (seconds since the start, watts) at each update of its sensor.

        The watts are the mean from that time until the next update, and are None in a gap.
        """
        return {
            device: [(start, watts) for start, _, watts in samples]
            for device, samples in self._core.timeline().items()
        }

    def to_pandas(
        self, by: Literal["region", "device", "sample"] | None = None
    ) -> pandas.DataFrame:
        """A row for each region, device or sample. The default is regions, if there are any."""
        try:
            import pandas
        except ImportError:
            raise _core.Error("to_pandas() needs pandas. Run: pip install pandas") from None
        if by == "sample":
            rows = [(device, *row) for device, own in self._core.timeline().items() for row in own]
            return pandas.DataFrame(rows, columns=["device", "start_seconds", "seconds", "watts"])
        if by not in (None, "region", "device"):
            raise ValueError(f"by must be 'region', 'device' or 'sample', not {by!r}")
        result = self.to_dict()
        if by == "device" or (by is None and not result["regions"]):
            return pandas.DataFrame(result["devices"])
        for region in result["regions"]:
            for key, prefix in _NESTED.items():
                region.update(
                    {f"{prefix}.{name}": value for name, value in region.pop(key).items()}
                )
        return pandas.DataFrame(
            result["regions"], columns=None if result["regions"] else _REGION_COLUMNS.split()
        )

    def __repr__(self) -> str:
        return self.to_text().rstrip("\n")


def load(
    path: FilePath, *, regions: FilePath | None = None, sensor_window: Duration = None
) -> Report:
    """Analyze a recording folder or an nvidia-smi log.

    `regions` is a CSV of name, start and end. `sensor_window` is the time that each power reading
    averages, in seconds or as in "100ms"; by default it is inferred.
    """
    return Report(_core.load(path_bytes(path), path_bytes(regions), duration(sensor_window)))

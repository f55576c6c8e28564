from __future__ import annotations

from joulemark import _core
from joulemark._arguments import options, path_bytes
from joulemark._extras import extra
from joulemark._figures import flat, flat_devices, per, plain
from joulemark._region import RegionResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, Literal, TypeAlias

    import pandas
    from matplotlib.figure import Figure

    from joulemark._arguments import Duration, FilePath

    FigureName: TypeAlias = Literal[
        "all", "timeline", "devices", "regions", "calls", "layers", "serving", "runs", "sweep"
    ]

_NESTED = {"devices": "joules", "work": "work", "joules_per_unit": "joules_per_unit"}
_REGION_COLUMNS = (
    "path name count seconds joules measured_joules estimated_joules self_joules error_joules "
    "resolved joules_per_call"
)


class Report:
    """The analysis of a recording. Printing it gives the summary of `joulemark report`."""

    def __init__(self, core: _core.Report, unit: str = "J") -> None:
        self._core = core
        self._unit = unit  # Of text and pictures.

    @property
    def seconds(self) -> float | None:
        """None for a log that has no times."""
        return self._core.total("seconds")

    @property
    def joules(self) -> float | None:
        """Measured plus estimated, over the devices that are in the total."""
        return self._core.total("joules")

    @property
    def measured_joules(self) -> float | None:
        return self._core.total("measured_joules")

    @property
    def estimated_joules(self) -> float | None:
        return self._core.total("estimated_joules")

    @property
    def mean_watts(self) -> float | None:
        """None where a gap in the readings would make it too low."""
        return self._core.total("mean_watts")

    def joules_per(self, unit: str) -> float | None:
        """The whole run's energy for each unit of declared work, such as "sample"."""
        return per(self.joules, self._core.work_in(None, unit))

    def region(self, name: str) -> RegionResult:
        """The region with this path, such as "train/step", or the only one with this name."""
        index = self._core.region_index(name)
        return RegionResult(self._core, index, self.to_dict()["regions"][index])

    def to_flat_dict(self, prefix: str = "") -> dict[str, float]:
        """The totals, devices, regions and requests as plain numbers, for any logger.

        Unknown figures and a model's single layers are left out.
        """
        result = self.to_dict()
        counted = {entry["id"]: entry["joules"] for entry in result["devices"] if entry["in_total"]}
        figures = flat(result, prefix) | flat_devices(counted, prefix)
        rest = result.get("footprint", {}) | result.get("serving", {})
        for key, value in rest.items():
            if value is not None and key.startswith(("co2e", "cost", "joules_per", "idle")):
                figures[prefix + key] = value
        for region in result["regions"]:
            if not region.get("module_type"):
                name = f"{prefix}regions/{plain(region['path'])}"
                while f"{name}/count" in figures:  # Two paths may differ only in punctuation.
                    name += "_"
                watts = per(region["joules"], region["seconds"])
                figures |= flat(region | {"mean_watts": watts}, f"{name}/")
        return figures

    def save(self, path: FilePath) -> None:
        """Write it as the ending says: .json, .csv, .txt, .html, .png, .svg or .pdf.

        `joulemark.load`, `diff` and `plot` read the JSON. The CSV has the regions, or without any,
        the devices.
        """
        kind = path_bytes(path).rpartition(b".")[2].lower().decode(errors="replace")
        if kind in ("json", "csv", "txt"):
            self._core.save(kind, self._unit, path_bytes(path))
        elif kind in ("html", "png", "svg", "pdf"):
            self.plot(path)
        else:
            raise _core.UsageError(
                f"cannot tell a format from the name {str(path)!r}. "
                "End it in .json, .csv, .txt, .html, .png, .svg or .pdf."
            )

    def to_dict(self) -> dict[str, Any]:
        """The JSON result: joules, watts and seconds, with None for what is unknown."""
        import json

        result: dict[str, Any] = json.loads(self._core.json())
        return result

    def to_text(self, unit: str | None = None) -> str:
        """The summary, in J, Wh or kWh. The default is that of the Meter's config, or J."""
        return self._core.text(unit or self._unit)

    def timeline(self) -> dict[str, list[tuple[float, float | None]]]:
        """For each device, (seconds since the start, watts) at each update of its sensor.

        The watts are the mean from that time until the next update, and are None in a gap.
        """
        return {
            device: [(start, watts) for start, _, watts in samples]
            for device, samples in self._core.timeline().items()
        }

    def to_pandas(
        self, by: Literal["region", "device", "request", "function", "sample"] | None = None
    ) -> pandas.DataFrame:
        """A row for each region, request, device, function or sample. The default is the first
        of the first three that it has."""
        with extra("to_pandas()", "pandas"):
            import pandas
        if by == "sample":
            rows = [
                (device, *row) for device, curve in self._core.timeline().items() for row in curve
            ]
            return pandas.DataFrame(rows, columns=["device", "start_seconds", "seconds", "watts"])
        if by not in (None, "region", "device", "request", "function"):
            raise _core.UsageError(
                f"by must be 'region', 'request', 'device', 'function' or 'sample', not {by!r}"
            )
        result = self.to_dict()
        if by == "function":
            return pandas.DataFrame(result.get("functions"))
        if by == "request" or (by is None and not result["regions"] and "requests" in result):
            return pandas.DataFrame(result.get("requests"))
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

    def with_footprint(
        self,
        *,
        carbon_intensity: float | FilePath | None = None,
        price: float | None = None,
        pue: float | None = None,
    ) -> Report:
        """A copy that also has CO2e and cost.

        `carbon_intensity` is in grams per kWh, or is a CSV from Electricity Maps. `price` is per
        kWh. `pue` multiplies both.
        """
        rates = options(carbon_intensity=carbon_intensity, price=price, pue=pue)
        return Report(_core.with_footprint(self._core, rates), self._unit)

    def plot(
        self,
        path: FilePath | None = None,
        *,
        figure: FigureName = "all",
        unit: str | None = None,
        show: bool = False,
    ) -> Figure:
        """Draw the report, and return the matplotlib figure.

        With a `path`, also save it as .png, .svg or .pdf, or save the whole .html report.
        """
        return plot({"this run": self}, path, figure=figure, unit=unit or self._unit, show=show)

    def __repr__(self) -> str:
        return self.to_text().rstrip("\n")


def plot(
    reports: Mapping[str, Report | Iterable[Report]],
    path: FilePath | None = None,
    *,
    figure: FigureName = "all",
    unit: str = "J",
    show: bool = False,
) -> Figure:
    """Draw reports side by side, by name. Several under one name are repeated runs.

    The rest is as for `Report.plot`.
    """
    import json
    import pathlib

    with extra("plot()", "plot"):
        from joulemark._plot import output
    try:
        subjects = [
            (str(name), [run._core for run in ([runs] if isinstance(runs, Report) else runs)])
            for name, runs in reports.items()
        ]
    except AttributeError:
        raise TypeError(
            "give Reports by name, as in {'old': jm.load(path), 'new': report}"
        ) from None
    if not subjects or not all(runs for _, runs in subjects):
        raise _core.UsageError("there is no report to draw; give at least one for each name")
    gallery = json.loads(_core.figure_data(subjects, unit))
    return output.plot(gallery, None if path is None else pathlib.Path(path), figure, show=show)


def load(
    path: FilePath,
    *,
    regions: FilePath | None = None,
    requests: FilePath | None = None,
    sensor_window: Duration = None,
    columns: str | None = None,
    interval: Duration = None,
    gpu_count: int | None = None,
    log_unit: str | None = None,
    ranks_per_node: int | None = None,
    utc_offset: str | None = None,
    date_order: Literal["day-first", "month-first"] | None = None,
) -> Report:
    """Analyze a recording folder or another tool's log, or read a JSON result.

    The options are those of `joulemark report`. Times are in seconds, or as in "100ms".
    """
    given = options(
        regions=regions,
        requests=requests,
        sensor_window=sensor_window,
        columns=columns,
        interval=interval,
        gpu_count=gpu_count,
        log_unit=log_unit,
        ranks_per_node=ranks_per_node,
        utc_offset=utc_offset,
        date_order=date_order,
    )
    return Report(_core.load(path_bytes(path), given))

"""Fits the CPU and RAM estimates, and scores them with each processor left out of its own fit.

src/devices/estimate.cpp has the coefficients that this prints. It needs the real recordings.
"""

import csv
import dataclasses
import itertools
import math
import os
import re
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Size = Callable[[Row], float]

DATA = Path(os.environ.get("JOULEMARK_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
SIZES: dict[str, Size] = {
    "rating": lambda row: row["sockets"] * row["tdp_watts_per_socket"],
    "cores and clock": lambda row: row["cores"] * row["base_ghz"],
}
BANDS = {"rating": (0.4, 1.5), "cores and clock": (0.35, 3), "memory": (0.2, 1.5)}
# RAPL was read under stress tests, and SPECpower's load is lighter. Ordinary work lies between.
SPEC_WEIGHT = 1 / 3


def rows_of(name: str) -> list[Row]:
    """Each processor gets the same weight."""
    with (DATA / "cpu" / name).open() as file:
        rows: list[Row] = list(csv.DictReader(file))
    for row in rows:
        for key in row.keys() - {"source", "cpu", "load", "vendor"}:
            row[key] = float(row[key] or "nan")
        row["weight"] = 1 / sum(other["cpu"] == row["cpu"] for other in rows)
    return rows


def lineage_of(row: Row) -> str:
    if "EPYC" not in row["cpu"]:
        return "other"
    return "first EPYC" if re.search(r"7\d\d1", row["cpu"]) else "later EPYC"


def rise_of(server: Row) -> float:
    """SPECpower has only whole servers, so their rise from idle stands in for the CPU's."""
    return float(server["wall_watts_100"] - server["wall_watts_idle"])


def median(weighted: Iterable[tuple[float, float]]) -> float:
    values, weights = zip(*sorted(weighted), strict=True)
    totals = list(itertools.accumulate(weights))
    return float(
        next(v for v, total in zip(values, totals, strict=True) if total >= totals[-1] / 2)
    )


@dataclasses.dataclass(frozen=True)
class Model:
    size: Size
    full: dict[str, float]  # Watts for each unit of size, by lineage.
    idle: float
    bend: float

    def watts(self, row: Row, utilization: float) -> float:
        curve = self.idle + (1 - self.idle) * math.pow(utilization, self.bend)
        return self.size(row) * self.full[lineage_of(row)] * curve


def fit_curve(rows: list[Row], size: Size, key: str, idles: Iterable[float]) -> Model:
    """By the least absolute error of the logarithm. All lineages get the same."""

    def tried(idle: float, bend: float) -> tuple[float, Model]:
        unit = Model(size, dict.fromkeys(map(lineage_of, rows), 1), idle, bend)
        logs = [(math.log(r[key] / unit.watts(r, r["utilization"])), r["weight"]) for r in rows]
        middle = median(logs)
        model = dataclasses.replace(unit, full=dict.fromkeys(unit.full, math.exp(middle)))
        return sum(abs(value - middle) * weight for value, weight in logs), model

    trials = (tried(idle, bend / 20) for idle in idles for bend in range(10, 21))
    return min(trials, key=lambda trial: trial[0])[1]


def fit_cpu(rows: list[Row], servers: list[Row], size: Size) -> Model:
    """The curve comes from RAPL, and how the lineages differ from SPECpower."""
    plain = [row for row in rows if lineage_of(row) == "other"]
    curve = fit_curve(plain, size, "package_watts", [part / 100 for part in range(6, 22)])
    by_spec = {
        lineage: statistics.median(
            rise_of(server) / size(server) / (1 - curve.idle)
            for server in servers
            if lineage_of(server) == lineage and size(server) > 0
        )
        for lineage in set(map(lineage_of, servers))
    }
    heavier = math.pow(curve.full["other"] / by_spec["other"], 1 - SPEC_WEIGHT)
    return dataclasses.replace(curve, full={key: by_spec[key] * heavier for key in sorted(by_spec)})


def fit_memory(rows: list[Row]) -> Model:
    idles = [part / 100 for part in range(12, 28)]
    return fit_curve(rows, lambda row: row["ram_gib"], "ram_watts", idles)


def left_out(
    rows: list[Row], fit: Callable[[list[Row]], Model], key: str, band: tuple[float, float]
) -> tuple[float, float]:
    """The median error, and the part of the readings that lie in the band."""
    models = {cpu: fit([r for r in rows if r["cpu"] != cpu]) for cpu in {r["cpu"] for r in rows}}
    ratios = [(r[key] / models[r["cpu"]].watts(r, r["utilization"]), r["weight"]) for r in rows]
    inside = statistics.fmean(band[0] <= ratio <= band[1] for ratio, _ in ratios)
    return median((abs(1 / ratio - 1), weight) for ratio, weight in ratios), inside


def slope_error(servers: list[Row], vendor: str, slope: Callable[[Row], float]) -> float:
    errors = (abs(slope(s) / rise_of(s) - 1) for s in servers if s["vendor"] == vendor)
    return statistics.median(error for error in errors if not math.isnan(error))


def main() -> None:
    rows, servers = rows_of("rapl_by_load.csv"), rows_of("specpower_wall.csv")
    for name, size in SIZES.items():
        model = fit_cpu(rows, servers, size)
        error, inside = left_out(
            rows, lambda some, size=size: fit_cpu(some, servers, size), "package_watts", BANDS[name]
        )
        print(f"CPU by {name}: median error {error:.0%}, {inside:.0%} of readings in the band")
        for vendor in ("intel", "amd"):
            off = slope_error(servers, vendor, lambda s, m=model: m.watts(s, 1) - m.watts(s, 0))
            print(f"  median error of the slope on SPECpower's {vendor} servers: {off:.0%}")
        full = {key: round(value, 2) for key, value in model.full.items()}
        print(f"  full {full}, idle {model.idle}, bend {model.bend}")
    with_memory = [row for row in rows if row["ram_gib"] > 0]
    error, inside = left_out(with_memory, fit_memory, "ram_watts", BANDS["memory"])
    model = fit_memory(with_memory)
    print(f"RAM: median error {error:.0%}, {inside:.0%} of readings in the band")
    print(f"  full {model.full['other']:.2f} W a GiB, idle {model.idle}, bend {model.bend}")


if __name__ == "__main__":
    main()

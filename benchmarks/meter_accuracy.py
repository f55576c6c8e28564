"""Regions' joules from nvidia-smi logs, against an external power meter.

The recordings are those of Yang, Adámek and Armour (SC24), in $JOULEMARK_TEST_DATA/meter.
"""

import argparse
import csv
import os
import statistics
import sys
from pathlib import Path

import joulemark as jm

DATA = Path(os.environ.get("JOULEMARK_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


def figures() -> list[dict]:
    """The expected figures, each with our region and the averaging window that was inferred."""
    rows = list(csv.DictReader((DATA / "meter/expected.csv").read_text().splitlines()))
    for row in rows:
        case = DATA / "meter" / row["case"]
        result = jm.load(case / "nvidia-smi.csv", regions=case / "regions.csv").to_dict()
        row["ours"] = next(
            region for region in result["regions"] if region["name"] == row["region"]
        )
        row["window_ms"] = 1e3 * result["devices"][0]["sensor_window_seconds"]
        row["expected"] = float(row["expected_joules"])
        row["error"] = row["ours"]["joules"] / row["expected"] - 1
        row["trapezoid_error"] = float(row["trapezoid_joules"]) / row["expected"] - 1
    return rows


def print_table(rows: list[dict]) -> None:
    print("| Recording | Region | Window: true, inferred | Meter | joulemark | Error | Trapezoid |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for row in rows:
        ours = row["ours"]
        flag = "" if ours["resolved"] else "*"
        print(
            f"| {row['case']} | {row['region']} "
            f"| {row['sensor_window_ms']}, {row['window_ms']:.0f} ms | {row['expected']:.1f} J "
            f"| {ours['joules']:.1f} ± {ours['error_joules']:.1f} J{flag} "
            f"| {row['error']:+.1%} | {row['trapezoid_error']:+.1%} |"
        )
    for name, summarize in (("Mean", statistics.mean), ("Worst", max)):
        ours, trapezoid = (
            summarize(abs(row[key]) for row in rows) for key in ("error", "trapezoid_error")
        )
        print(f"| **{name}** | | | | | **{ours:.1%}** | **{trapezoid:.1%}** |")


def draw(rows: list[dict], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row['case']}: {row['region']}" for row in rows]
    axes.axvline(0, color="0.3", linewidth=1)
    for key, name, marker, color in (
        ("trapezoid_error", "Trapezoid rule", "x", "#d55e00"),
        ("error", "joulemark", "o", "#0072b2"),
    ):
        axes.scatter(
            [100 * row[key] for row in rows],
            labels,
            label=name,
            marker=marker,
            color=color,
            zorder=3,
        )
    axes.set_xlabel("Error against the external meter (%)")
    axes.invert_yaxis()
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="also draw the errors; needs matplotlib")
    arguments = parser.parse_args()
    if not (DATA / "meter").is_dir():
        sys.exit(f"Skipped: there are no recordings in {DATA}. Set JOULEMARK_TEST_DATA.")
    rows = figures()
    print_table(rows)
    if arguments.picture:
        draw(rows, arguments.picture)


if __name__ == "__main__":
    main()

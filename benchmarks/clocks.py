"""How many clocks ClockSearch probes on measured curves, and what its choice misses."""

import collections
import csv
import statistics
import sys
from pathlib import Path

import numpy as np

from joulemark.optimize import ClockSearch, MaxSlowdown

ROOT = Path(__file__).resolve().parents[1]

Curve = dict[int, tuple[float, float]]  # Seconds and joules, by clock.


def curves_in(files: list[Path], clock: str, seconds: str, joules: str) -> list[Curve]:
    """The rows of a file that agree in all other columns are one curve."""
    curves: dict[tuple[object, ...], Curve] = collections.defaultdict(dict)
    for file in files:
        for row in csv.DictReader(file.read_text().splitlines()):
            megahertz, figures = (
                int(row.pop(clock)),
                (float(row.pop(seconds)), float(row.pop(joules))),
            )
            curves[(file, *row.values())][megahertz] = figures
    return list(curves.values())


def savings(curve: Curve) -> dict[int, float]:
    """Of a smoothed curve, since the least of noisy values would flatter."""
    clocks = np.array(list(curve))
    fit = np.polynomial.Polynomial.fit(clocks, [joules for _, joules in curve.values()], 4)
    return {clock: 1 - fit(clock) / fit(max(curve)) for clock in curve}


def score(curve: Curve) -> tuple[int, float, float, bool]:
    """The probes, the best saving within 5%, how much of it is missed, and if it is over 6%."""
    search = ClockSearch(curve, MaxSlowdown(1.05))
    while (clock := search.ask()) is not None:
        seconds, joules = curve[int(clock)]
        search.tell(clock, joules=joules, seconds=seconds)
    saved, usual = savings(curve), curve[max(curve)][0]
    best = max(saved[clock] for clock in curve if curve[clock][0] <= 1.05 * usual)
    chosen = int(search.best or 0)
    return len(search.measurements), best, best - saved[chosen], curve[chosen][0] > 1.06 * usual


def main() -> None:
    data = Path(sys.argv[1]) if sys.argv[1:] else ROOT.parent / "shared/data"
    profiles = [file for file in sorted(data.glob("pipeline/*.csv")) if file.stem != "bounds"]
    kinds = {
        "inference": curves_in(
            [data / "clocks/inference-steps.csv"], "clock_mhz", "seconds", "joules"
        ),
        "training": curves_in(profiles, "frequency", "time", "energy"),
    }
    print("work       curves  most probes  best saving  missed points  over 6%")
    for kind, curves in kinds.items():
        probes, best, missed, over = zip(*map(score, curves), strict=True)
        print(
            f"{kind:<10} {len(curves):6} {max(probes):12} {statistics.mean(best):12.1%} "
            f"{100 * statistics.mean(missed):14.2f} {statistics.mean(over):8.1%}"
        )


if __name__ == "__main__":
    main()

"""How right regions' joules are, and how honest their errors.

real       logs beside an external meter, from $JOULEMARK_TEST_DATA/regions
simulated  the scenarios of tests/fakes/scenarios.py, as logs of power readings
live       the same scenarios in real time, through the counter of a fake GPU
"""

import argparse
import itertools
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from fakes.scenarios import SCENARIOS
from harness import DATA
from scoring import Figure, Score, by_group, live_figures, real_figures, simulated_figures


def print_table(figures: list[Figure]) -> None:
    print("| Group | Figures | Mean error | Trapezoid | Resolved | Covered | Over 10% off |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, members in (by_group(figures) | {"all": figures}).items():
        parts = ("" if math.isnan(part) else f"{part:.1%}" for part in astuple(Score.of(members)))
        print(f"| {name} | {len(members)} | {' | '.join(parts)} |")


def draw(figures: list[Figure], path: Path) -> None:
    from matplotlib.figure import Figure as Picture

    picture = Picture(figsize=(7, 3.8), layout="constrained")
    axes = picture.subplots()
    for label, color, errors in (
        ("joulemark, resolved figures", "#009e73", [f.off for f in figures if f.resolved]),
        ("joulemark, all figures", "#0072b2", [f.off for f in figures]),
        ("Trapezoid rule", "#d55e00", [abs(f.trapezoid / f.truth - 1) for f in figures]),
    ):
        shares = [100 * (rank + 1) / len(errors) for rank in range(len(errors))]
        axes.step([100 * error for error in sorted(errors)], shares, label=label, color=color)
    axes.set(xlim=(0, 40), ylim=(0, 101), xlabel="Error (%)", ylabel="Figures within it (%)")
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    picture.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", choices=["real", "simulated", "live"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=8, help="of each scenario (default 8)")
    parser.add_argument("--picture", type=Path, help="also draw the errors; needs matplotlib")
    arguments = parser.parse_args()
    if arguments.set == "real":
        if not (DATA / "regions").is_dir():
            sys.exit(f"Skipped: there are no recordings in {DATA}. Set JOULEMARK_TEST_DATA.")
        figures = sorted(real_figures(DATA / "regions"), key=lambda figure: figure.group)
    else:
        measure = live_figures if arguments.set == "live" else simulated_figures
        cases = itertools.product(SCENARIOS, [arguments.seed], range(arguments.repeats))
        with ThreadPoolExecutor(6) as pool:  # Live runs mostly sleep.
            figures = list(itertools.chain(*pool.map(lambda case: measure(*case), cases)))
    print_table(figures)
    if arguments.picture:
        draw(figures, arguments.picture)


if __name__ == "__main__":
    main()

"""Several results, or repeated runs, side by side."""

from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from joulemark._plot.data import Subject
from joulemark._plot.style import (
    ESTIMATE,
    INK,
    Page,
    Panel,
    color,
    floats,
    name_rows,
    steps,
    time_unit,
)

Measure = Literal["energy", "seconds", "mean_watts"]
_MOST_REGIONS = 12


def _label(subject: Subject, page: Page, share: float = 1 / 3) -> str:
    return page.name(subject["name"], share) + ("" if subject["measured"] else " (estimate)")


def _look(subject: Subject, index: int, *, of_energy: bool = True) -> dict[str, Any]:
    if subject["measured"] or not of_energy:
        return {"facecolor": color(index)}
    return {**ESTIMATE, "edgecolor": color(index)}


def side_by_side(subjects: list[Subject], page: Page) -> Panel | None:
    titles: dict[Measure, str] = {
        "energy": f"Energy ({page.unit})",
        "seconds": "Time (s)",
        "mean_watts": "Mean power (W)",
    }
    runs = [run for subject in subjects for run in subject["runs"]]
    measures = [key for key in titles if any(run[key] is not None for run in runs)]
    if not measures:
        return None
    shape = (len(measures), 1) if page.narrow else (1, len(measures))

    def draw(figure: SubFigure) -> None:
        grid = figure.subplots(*shape, sharey=True, squeeze=False)
        for axes, measure in zip(grid.flat, measures, strict=True):
            for row, subject in enumerate(subjects):
                _draw_measure(axes, row, subject, measure)
            name_rows(axes, [_label(subject, page) for subject in subjects])
            axes.locator_params(axis="x", nbins=3)
            axes.set(xlabel=titles[measure], xlim=(0, None))
        mixed = (s["measured"] and any(d["estimated"] for d in s["devices"]) for s in subjects)
        notes = {
            "Bars are means, and dots are runs.": len(runs) > len(subjects),
            "Estimated devices are left out where others were measured.": any(mixed),
            "Some runs are incomplete.": not all(run["complete"] for run in runs),
        }
        page.note(figure, notes)

    return Panel("Runs side by side", 0.6 + shape[0] * (0.55 + 0.32 * len(subjects)), draw)


def _draw_measure(axes: Axes, row: int, subject: Subject, measure: Measure) -> None:
    values = floats(run[measure] for run in subject["runs"] if run[measure] is not None)
    if len(values) == 0:
        return
    axes.barh(row, values.mean(), 0.65, **_look(subject, row, of_energy=measure != "seconds"))
    if len(values) > 1:
        across = row + np.linspace(-0.25, 0.25, len(values))
        axes.plot(values, across, "o", markersize=2.8, color=INK, mec="white", mew=0.4)


def power_of_runs(subjects: list[Subject], page: Page) -> Panel | None:
    traced = [[run for run in subject["runs"] if run["watts"]] for subject in subjects]
    lengths = [run["bin_seconds"] * len(run["watts"]) for runs in traced for run in runs]
    if not lengths:
        return None
    unit, size = time_unit(max(lengths))

    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        entries: list[tuple[Artist, str]] = []
        for index, (subject, runs) in enumerate(zip(subjects, traced, strict=True)):
            dashes: Literal["-", "--"] = "-" if subject["measured"] else "--"
            for run in runs:
                line = steps(floats(run["watts"]), run["bin_seconds"] / size)
                axes.plot(*line, dashes, color=color(index), alpha=1 if len(runs) == 1 else 0.5)
            if runs:
                key = Line2D([], [], color=color(index), linestyle=dashes)
                entries.append((key, _label(subject, page, 0.6)))
        axes.set(xlabel=f"Time ({unit})", ylabel="Power (W)", xlim=(0, max(lengths) / size))
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        page.legend(axes, entries)

    return Panel("Power of each run", 2.4 + 0.17 * len(subjects), draw)


def regions_side_by_side(subjects: list[Subject], page: Page) -> Panel | None:
    energies = [
        {
            r["path"]: (r["measured" if s["measured"] else "estimated"], r["resolved"])
            for r in s["regions"]
        }
        for s in subjects
    ]
    most: dict[str, float] = {}
    for own in energies:
        most |= {path: max(most.get(path, 0), energy or 0) for path, (energy, _) in own.items()}
    costliest = sorted(most, key=lambda path: -most[path])[:_MOST_REGIONS]
    paths = [path for path in most if path in costliest]
    if not paths:
        return None

    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        height = 0.8 / len(subjects)
        entries: list[tuple[Artist, str]] = []
        doubtful = False
        for index, (subject, own) in enumerate(zip(subjects, energies, strict=True)):
            for row, path in enumerate(paths):
                energy, resolved = own.get(path, (None, True))
                place = row - 0.4 + (index + 0.5) * height
                axes.barh(
                    place,
                    energy or 0,
                    height,
                    alpha=1 if resolved else 0.4,
                    **_look(subject, index),
                )
                doubtful = doubtful or not resolved
            entries.append((Patch(**_look(subject, index)), _label(subject, page, 0.6)))
        name_rows(axes, [page.name(path) for path in paths])
        axes.set_xlabel(f"Energy ({page.unit})")
        page.legend(axes, entries)
        notes = {
            "Of each one's median run.": any(len(subject["runs"]) > 1 for subject in subjects),
            "Pale bars are unresolved: not figures to rely on.": doubtful,
            "Only each one's costliest regions have bars.": len(most) > len(paths),
        }
        page.note(figure, notes)

    height = 1.1 + 0.17 * len(subjects) + len(paths) * (0.1 + 0.13 * len(subjects))
    return Panel("Regions side by side", height, draw)

"""Several results, or repeated runs, side by side."""

from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from joulemark._plot.data import Gallery, Subject
from joulemark._plot.style import (
    ESTIMATE,
    INK,
    Page,
    Panel,
    capitalized,
    color,
    floats,
    name_rows,
    number,
    steps,
    time_unit,
    write_values,
)

Measure = Literal["energy", "seconds", "mean_watts"]


def _labels(subjects: list[Subject], page: Page, share: float = 1 / 3) -> list[str]:
    """Numbered where shortening would make two alike."""
    names = [page.name(subject["name"], share) for subject in subjects]
    if len(set(names)) < len(names):
        names = [f"{place}: {name}" for place, name in enumerate(names, 1)]
    for index, subject in enumerate(subjects):
        flaws = {
            "estimate": not subject["measured"],
            "failed": any(run["failed"] for run in subject["runs"]),
            "incomplete": not all(run["complete"] for run in subject["runs"]),
        }
        names[index] += "".join(f" ({flaw})" for flaw, holds in flaws.items() if holds)
    return names


def _look(subject: Subject, index: int, *, of_energy: bool = True) -> dict[str, Any]:
    if subject["measured"] or not of_energy:
        return {"facecolor": color(index)}
    return {**ESTIMATE, "edgecolor": color(index)}


def ranked_bars(gallery: Gallery, page: Page) -> Panel | None:
    """The figure that the verdict is about, unless it is that of the whole runs."""
    ranking, subjects = gallery["ranking"], gallery["subjects"]
    if not ranking or ranking["whole"]:
        return None

    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        energies = [point["energy"] for point in ranking["points"]]
        for row, (mean, *ends) in enumerate(energies):
            axes.barh(row, mean, 0.65, **_look(subjects[row], row))
            axes.plot(ends, [row, row], color=INK, marker="|", linewidth=0.8)
        name_rows(axes, _labels(subjects, page))
        write_values(axes, [(high, number(mean)) for mean, _, high in energies])
        axes.set_xlabel(page.label(f"{capitalized(ranking['energy_words'])} ({page.unit})", 40))
        page.note(figure, {"Bars are means, and whiskers reach the extreme runs.": True})

    return Panel("What is compared", 1 + 0.32 * len(subjects), draw)


def side_by_side(gallery: Gallery, page: Page) -> Panel | None:
    subjects = gallery["subjects"]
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
            ends = [_draw_measure(axes, *entry, measure) for entry in enumerate(subjects)]
            name_rows(axes, _labels(subjects, page))
            write_values(axes, ends, room=1.6)
            axes.set(xlabel=titles[measure], xticks=[])
        mixed = (s["measured"] and any(d["estimated"] for d in s["devices"]) for s in subjects)
        notes = {
            "Bars are means, and dots are runs.": len(runs) > len(subjects),
            "Estimated devices are left out where others were measured.": any(mixed),
        }
        page.note(figure, notes)

    return Panel("Runs side by side", 0.6 + shape[0] * (0.55 + 0.32 * len(subjects)), draw)


def _draw_measure(axes: Axes, row: int, subject: Subject, measure: Measure) -> tuple[float, str]:
    """Returns where the bar and its dots end, and its label."""
    values = floats(run[measure] for run in subject["runs"] if run[measure] is not None)
    if len(values) == 0:
        return 0, "unknown"
    axes.barh(row, values.mean(), 0.65, **_look(subject, row, of_energy=measure != "seconds"))
    if len(values) > 1:
        across = row + np.linspace(-0.25, 0.25, len(values))
        axes.plot(values, across, "o", markersize=2.8, color=INK, mec="white", mew=0.4)
    return float(values.max()), number(float(values.mean()))


def power_of_runs(gallery: Gallery, page: Page) -> Panel | None:
    subjects = gallery["subjects"]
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
                if run["bin_seconds"] > 0.1:
                    peaks = steps(floats(run["peak_watts"]), 1)[1]
                    axes.fill_between(*line, peaks, color=color(index), alpha=0.25, linewidth=0.5)
            if runs:
                key = Line2D([], [], color=color(index), linestyle=dashes)
                entries.append((key, _labels(subjects, page, 0.6)[index]))
        axes.set(xlabel=f"Time ({unit})", ylabel="Power (W)", xlim=(0, max(lengths) / size))
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        page.legend(axes, entries)
        binned = any(run["bin_seconds"] > 0.1 for runs in traced for run in runs)
        page.note(
            figure, {"Lines are means; the bands reach the sum of the devices' peaks.": binned}
        )

    return Panel("Power of each run", 2.4 + 0.17 * len(subjects), draw)


def regions_side_by_side(gallery: Gallery, page: Page) -> Panel | None:
    subjects, regions = gallery["subjects"], gallery["compared_regions"]
    if not regions:
        return None

    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        height = 0.8 / len(subjects)
        looks = [_look(subject, index) for index, subject in enumerate(subjects)]
        for row, region in enumerate(regions):
            for index, energy in enumerate(region["energies"]):
                place = row - 0.4 + (index + 0.5) * height
                alpha = 1 if region["resolved"][index] else 0.4
                axes.barh(place, energy or 0, height, alpha=alpha, **looks[index])
        name_rows(axes, [page.name(region["path"]) for region in regions])
        axes.set_xlabel(f"Energy ({page.unit})")
        patches = [Patch(**look) for look in looks]
        page.legend(axes, list(zip(patches, _labels(subjects, page, 0.6), strict=True)))
        doubtful = not all(all(region["resolved"]) for region in regions)
        notes = {
            "Of each one's median run.": any(len(subject["runs"]) > 1 for subject in subjects),
            "Pale bars are unresolved: not figures to rely on.": doubtful,
            "Only the costliest are shown.": any(
                s["regions_left_out"] or len(s["regions"]) > len(regions) for s in subjects
            ),
        }
        page.note(figure, notes)

    height = 1.1 + 0.17 * len(subjects) + len(regions) * (0.1 + 0.13 * len(subjects))
    return Panel("Regions side by side", height, draw)

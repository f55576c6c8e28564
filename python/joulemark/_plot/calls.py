"""Violins of the energy of single calls."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from joulemark._plot.data import Region, Subject
from joulemark._plot.style import INK, Page, Panel, color, floats

_MOST_REGIONS = 8


def per_call(subject: Subject, page: Page) -> Panel | None:
    regions = [region for region in subject["regions"] if len(region["calls"]) > 1]
    if not regions:
        return None
    regions.sort(key=lambda region: -(region["measured"] or region["estimated"] or 0))
    left_out = len(regions) > _MOST_REGIONS
    del regions[_MOST_REGIONS:]
    columns = min(max(len(regions), 2), 2 if page.narrow else 4)
    rows = math.ceil(len(regions) / columns)

    def draw(figure: SubFigure) -> None:
        # Each has its own scale, because an epoch and a step can be a thousand times apart.
        grid = figure.subplots(rows, columns, squeeze=False)
        for axes, region in zip(grid.flat, regions, strict=False):
            _draw_violin(axes, region, page.name(region["path"], 0.8 / columns))
        for axes in grid.flat[len(regions) :]:
            axes.set_axis_off()
        for axes in grid[:, 0]:
            axes.set_ylabel(f"{'Energy' if subject['measured'] else 'Estimate'} ({page.unit})")
        mixed = subject["measured"] and any(device["estimated"] for device in subject["devices"])
        blurred = any(region["blurred"] for region in regions)
        notes = {
            "A dot is a call, and the line is their median.": True,
            "Estimated devices are left out.": mixed,
            "Only the costliest regions are shown.": left_out,
            "† Too short for the sensor to tell single calls apart.": blurred,
        }
        page.note(figure, notes)

    return Panel("Energy per call", 0.6 + 1.8 * rows, draw)


def _draw_violin(axes: Axes, region: Region, name: str) -> None:
    calls = floats(region["calls"])
    if len(calls) >= 5 and np.ptp(calls) > 1e-9 * calls.max():
        parts = axes.violinplot([calls], [0], widths=0.8, showextrema=False)
        for body in parts["bodies"]:  # type: ignore[attr-defined]
            body.set(facecolor=color(0), alpha=0.3)
    across = np.random.default_rng(0).uniform(-0.12, 0.12, len(calls))
    size = 3 if len(calls) < 50 else 1.5
    axes.plot(across, calls, "o", color=color(0), markersize=size, markeredgewidth=0, alpha=0.7)
    axes.hlines(float(np.median(calls)), -0.3, 0.3, color=INK, linewidth=1)
    sampled = f"{len(calls):,} of " if len(calls) < region["count"] else ""
    marks = "†" * region["blurred"] + ("" if region["resolved"] else ", unresolved")
    axes.set(xlim=(-0.55, 0.55), xticks=[], title=name)
    axes.set_xlabel(f"{sampled}{region['count']:,} calls{marks}", fontsize=7.5)
    # A tight group must look tight, so the axis spans a fifth of the figure at least.
    margin = max(0.1 * float(np.ptp(calls)), 0.1 * calls.max() - float(np.ptp(calls)) / 2) or 1
    axes.set_ylim(max(calls.min() - margin, 0), calls.max() + margin)
    axes.grid(axis="y")

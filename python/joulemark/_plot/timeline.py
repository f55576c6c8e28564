"""Power, memory and utilization over time, with the regions behind them."""

from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import SubFigure

from joulemark._plot.data import Device, Region, Subject
from joulemark._plot.style import LIGHT, Floats, Page, Panel, color, floats, steps, time_unit

Quantity = Literal["watts", "memory", "utilization"]
_ROWS: dict[Quantity, tuple[str, float]] = {
    "watts": ("Power (W)", 2.0),
    "memory": ("Memory (GiB)", 0.95),
    "utilization": ("Utilization (%)", 0.95),
}
_LANE_HEIGHT = 0.19


def timeline(subject: Subject, page: Page) -> Panel | None:
    rows = [row for row in _ROWS if any(device[row] for device in subject["devices"])]
    if not rows:
        return None
    shaded = [region for region in subject["regions"] if region["open"]]
    run = subject["runs"][subject["shown_run"]]
    bins = next(len(found["mean"]) for d in subject["devices"] if (found := d[rows[0]]))
    unit, size = time_unit(run["bin_seconds"] * bins)
    width = run["bin_seconds"] / size
    heights = [_ROWS[row][1] for row in rows] + [_LANE_HEIGHT * len(shaded)] * bool(shaded)

    def draw(figure: SubFigure) -> None:
        column = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
        for row, axes in zip(rows, column[:, 0], strict=False):
            if shaded:
                _paint(axes, _shading(shaded), (0, bins * width, 0, 1), behind=True)
            entries = _draw_row(axes, row, subject["devices"], width, page)
            if row == rows[0]:
                page.legend(axes, entries)
        if shaded:
            _draw_lanes(column[-1, 0], shaded, bins * width, page)
        column[-1, 0].set(xlim=(0, bins * width), xlabel=f"Time ({unit})")
        figure.align_ylabels(list(column[: len(rows), 0]))
        notes = {
            "Lines are means; the bands reach the extreme readings.": run["bin_seconds"] > 0.1,
            "The recording is incomplete; a break in a line is a gap.": not run["complete"],
            "Only the costliest devices are shown.": subject["devices_left_out"],
        }
        page.note(figure, notes)

    legend_height = 0.2 * (1 + len(subject["devices"]) // (2 if page.narrow else 4))
    return Panel("Power over time", sum(heights) + 0.8 + legend_height, draw)


def _draw_row(
    axes: Axes, row: Quantity, devices: list[Device], width: float, page: Page
) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    highest = 100.0 if row == "utilization" else 0.0
    for index, device in enumerate(devices):
        bins = device[row]
        if not bins:
            continue
        times, mean = steps(floats(bins["mean"]), width)
        low, high = (steps(floats(bins[edge]), width)[1] for edge in ("low", "high"))
        estimated = row == "watts" and device["estimated"]
        dashes = "--" if estimated else ("-", "-.")[index // 8 % 2]
        # With an edge, a peak that is narrower than a pixel still shows.
        axes.fill_between(times, low, high, color=color(index), alpha=0.3, linewidth=0.5)
        (line,) = axes.plot(times, mean, color=color(index), linestyle=dashes)
        entries.append((line, page.name(device["id"]) + (" (estimate)" if estimated else "")))
        highest = max(highest, float(np.nanmax(high)))
    axes.set(ylabel=_ROWS[row][0], ylim=(-0.02 * highest, 1.08 * highest or 1))
    return entries


def _shading(regions: list[Region]) -> Floats:
    """One row of pixels, in which each moment has the colors of its innermost open regions."""
    opened = np.array([region["open"] for region in regions], dtype=np.float64)
    innermost = opened.copy()
    parents: list[int] = []
    for index, region in enumerate(regions):
        del parents[region["depth"] :]
        if parents:
            innermost[parents[-1]] -= opened[index]
        parents.append(index)
    innermost = np.clip(innermost, 0, 1)
    total = innermost.sum(axis=0)
    colors = np.array([to_rgb(shade) for shade in LIGHT[: len(regions)]])
    mixed = innermost.T @ colors / np.maximum(total, 1e-9)[:, None]
    pixels: Floats = np.column_stack([mixed, 0.3 * np.minimum(total, 1)])
    return np.clip(pixels, 0, 1)


def _draw_lanes(axes: Axes, regions: list[Region], end: float, page: Page) -> None:
    for index, region in enumerate(regions):
        opened = floats(region["open"] or [])
        # However brief a call is, it leaves a visible mark.
        opacity = np.where(opened > 0, 0.35 + 0.65 * opened, 0)
        pixels = np.column_stack([np.tile(to_rgb(LIGHT[index]), (len(opened), 1)), opacity])
        _paint(axes, pixels, (0, end, index + 0.4, index - 0.4), behind=False)
    axes.set_yticks(range(len(regions)), [page.name(region["path"], 1 / 4) for region in regions])
    axes.set_ylim(len(regions) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _paint(
    axes: Axes, pixels: Floats, extent: tuple[float, float, float, float], *, behind: bool
) -> None:
    """As an image, because thousands of calls as rectangles would make a vector file huge."""
    transform = axes.get_xaxis_transform() if behind else axes.transData
    axes.imshow(pixels[None], extent=extent, aspect="auto", transform=transform, zorder=0)

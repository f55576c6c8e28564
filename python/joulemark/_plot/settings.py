"""Energy and time against the power limit or the clock."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import PercentFormatter

from joulemark._core import Error
from joulemark._plot.figure import PAGE_WIDTH, compose, rendered
from joulemark._plot.output import kind_of, replace
from joulemark._plot.style import FAINT, Page, Panel, color


def _draw(result: dict[str, Any], page: Page, figure: SubFigure) -> None:
    axes = figure.subplots()
    curve, chosen, entries = result["curve"], result["chosen"], []
    key, noun, unit = (
        ("clock_mhz", "Clock", "MHz")
        if "clock_mhz" in curve[0]
        else ("limit_watts", "Power limit", "W")
    )
    settings = [point[key] for point in curve]
    for index, name in enumerate(("energy", "time")):
        changes = [point[f"{name}_change_percent"] for point in curve]
        (line,) = axes.plot(settings, changes, marker="os"[index], markersize=4, color=color(index))
        entries.append((line, f"{name} per step"))
        lows, highs = zip(*(point[f"{name}_interval_percent"] for point in curve), strict=True)
        axes.vlines(settings, lows, highs, color=color(index), linewidth=1)
    axes.axhline(0, color=FAINT, linewidth=0.6)
    if chosen:
        entries.append((axes.axvline(chosen[key], color=FAINT, linestyle=":"), "chosen"))
    if len(settings) <= 16 and unit == "W":
        axes.set_xticks(settings)
    axes.yaxis.set_major_formatter(PercentFormatter())
    axes.set_xlabel(f"{noun} ({unit}) of {page.name(result['gpus'], 0.7)}")
    axes.set_ylabel(f"Against {settings[0]:g} {unit}")
    axes.grid(axis="y")
    page.legend(axes, entries)
    page.note(figure, {"Bars are 95% intervals.": True, "The curve is cached.": result["cached"]})


def plot(result: dict[str, Any], path: Path | None, *, show: bool = False) -> Figure:
    if path and kind_of(path) == "html":
        raise ValueError(f"the file must end in .png, .svg or .pdf, not {path.name!r}")
    if not result["curve"]:
        raise Error("there is nothing to draw, because no setting was probed. See the report.")
    page = Page("J", PAGE_WIDTH)
    panel = Panel("Settings", 3.2, lambda part: _draw(result, page, part))
    figure = compose([panel], page, managed=show)
    if path:
        replace(path, rendered(figure, kind_of(path)))
    if show:
        from matplotlib import pyplot

        pyplot.show()
    return figure

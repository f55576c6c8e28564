"""Energy and time against the power limit."""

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
    limits = [point["limit_watts"] for point in result["curve"]]
    chosen, entries = result["chosen"], []
    for index, name in enumerate(("energy", "time")):
        key = f"{name}_change_percent"
        changes = [point[key] for point in result["curve"]]
        (line,) = axes.plot(limits, changes, marker="os"[index], markersize=4, color=color(index))
        entries.append((line, f"{name} per step"))
        if result["held_steps"]:
            axes.plot(chosen["limit_watts"], chosen[key], "x", markersize=8, color=color(index))
    axes.axhline(0, color=FAINT, linewidth=0.6)
    if chosen:
        entries.append((axes.axvline(chosen["limit_watts"], color=FAINT, linestyle=":"), "chosen"))
    if len(limits) <= 16:
        axes.set_xticks(limits)
    axes.yaxis.set_major_formatter(PercentFormatter())
    axes.set_xlabel(f"Power limit (W) of {page.name(result['gpus'], 0.7)}")
    axes.set_ylabel(f"Against {limits[0]:g} W")
    axes.grid(axis="y")
    page.legend(axes, entries)
    held = f"Crosses are the mean of {result['held_steps']:,} steps after the search."
    page.note(figure, {held: result["held_steps"] > 0, "The curve is cached.": result["cached"]})


def plot(result: dict[str, Any], path: Path | None, *, show: bool = False) -> Figure:
    if path and kind_of(path) == "html":
        raise ValueError(f"the file must end in .png, .svg or .pdf, not {path.name!r}")
    if not result["curve"]:
        raise Error("there is nothing to draw, because no limit was probed. See the report.")
    page = Page("J", PAGE_WIDTH)
    panel = Panel("Power limits", 3.2, lambda part: _draw(result, page, part))
    figure = compose([panel], page, managed=show)
    if path:
        replace(path, rendered(figure, kind_of(path)))
    if show:
        from matplotlib import pyplot

        pyplot.show()
    return figure

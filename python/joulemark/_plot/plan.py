"""A pipeline's frontier of time and energy, and its schedule colored by clock."""

from pathlib import Path
from typing import Any

from matplotlib.collections import PolyCollection
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from joulemark._plot.figure import PAGE_WIDTH, compose, rendered
from joulemark._plot.output import kind_of, replace
from joulemark._plot.style import INK, Page, Panel, color


def _draw_frontier(result: dict[str, Any], page: Page, figure: SubFigure) -> None:
    axes, plan, highest = figure.subplots(), result["plan"], result["highest_clocks"]
    corners = [[point[key] for point in result["frontier"]] for key in ("seconds", "joules")]
    (bound,) = axes.plot(*corners, color=color(0))
    (chosen,) = axes.plot(plan["deadline_seconds"], plan["joules"], "o", color=color(1))
    until = max(highest["seconds"], plan["deadline_seconds"])
    (full,) = axes.plot(until, highest["joules"], "s", color=INK)
    axes.set(xlabel="Deadline of an iteration (s)", ylabel="Energy (J)")
    axes.grid()
    page.legend(axes, [(bound, "least possible"), (chosen, "this plan"), (full, "highest clocks")])


def _draw_schedule(plan: dict[str, Any], page: Page, figure: SubFigure) -> None:
    axes, operations, boxes = figure.subplots(), plan["operations"], []
    for op in operations:
        left, right = op["start_seconds"], op["start_seconds"] + op["seconds"]
        middle = op["gpu"]
        edge = middle + (-0.4 if op["instruction"] == "forward" else 0.4)
        boxes.append([(left, middle), (right, middle), (right, edge), (left, edge)])
    clocks = [op["frequency"] for op in operations]
    outline = 0.3 if len(operations) <= 1000 else 0
    drawn = PolyCollection(
        boxes, array=clocks, cmap="viridis", edgecolor="white", linewidth=outline
    )
    axes.add_collection(drawn)
    axes.set(xlim=(0, plan["deadline_seconds"]), ylim=(operations[-1]["gpu"] + 0.5, -0.5))
    axes.set(xlabel="Time (s)", ylabel="GPU")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.colorbar(drawn, ax=axes, label="Clock (MHz)", pad=0.01)
    page.note(figure, {"Forwards lie above each GPU's line, and backwards below it.": True})


def save(result: dict[str, Any], path: Path) -> None:
    page = Page("J", PAGE_WIDTH)
    panels = [
        Panel("Frontier", 2.6, lambda part: _draw_frontier(result, page, part)),
        Panel("Schedule", 3.2, lambda part: _draw_schedule(result["plan"], page, part)),
    ]
    replace(path, rendered(compose(panels, page), kind_of(path)))

"""Puts panels together as one matplotlib figure."""

import io
import warnings
from collections.abc import Callable

import matplotlib
from matplotlib.figure import Figure

from joulemark._core import Error
from joulemark._plot.calls import per_call
from joulemark._plot.data import Gallery, Subject
from joulemark._plot.layers import by_layer
from joulemark._plot.runs import power_of_runs, ranked_bars, regions_side_by_side, side_by_side
from joulemark._plot.serving import by_concurrency
from joulemark._plot.style import SETTINGS, Page, Panel
from joulemark._plot.sweep import trade_offs
from joulemark._plot.timeline import timeline
from joulemark._plot.totals import by_device, by_region

# The width of the text on a page of two columns.
PAGE_WIDTH = 7.0

_OF_ONE: dict[str, Callable[[Subject, Page], Panel | None]] = {
    "serving": lambda subject, page: by_concurrency([subject], page),
    "timeline": timeline,
    "devices": by_device,
    "layers": by_layer,
    "regions": by_region,
    "calls": per_call,
}
_LACKING = {
    "sweep": "two or more commands that are like for like",
    "timeline": "samples over time",
    "layers": "layers of a model",
    "regions": "regions",
    "serving": "finished requests with counts of their tokens",
    "calls": "region with several calls, or no samples",
}


class ReportFigure(Figure):
    """Shows in a notebook even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png", dpi=110)


def is_comparison(gallery: Gallery) -> bool:
    return sum(len(subject["runs"]) for subject in gallery["subjects"]) > 1


def comparison_panels(gallery: Gallery, page: Page) -> list[Panel]:
    makers = [ranked_bars, side_by_side, power_of_runs, regions_side_by_side]
    made = (make(gallery, page) for make in ([trade_offs] if gallery["is_sweep"] else makers))
    return [panel for panel in (*made, by_concurrency(gallery["subjects"], page)) if panel]


def subject_panels(subject: Subject, page: Page) -> dict[str, Panel]:
    return {name: panel for name, make in _OF_ONE.items() if (panel := make(subject, page))}


def _chosen(gallery: Gallery, name: str, page: Page) -> list[Panel]:
    subjects = gallery["subjects"]
    if name not in (names := ["all", "runs", "sweep", *_OF_ONE]):
        raise ValueError(f"figure must be one of {names}, not {name!r}")
    if name == "sweep":
        return [panel for panel in [trade_offs(gallery, page)] if panel]
    if name == "runs":
        return comparison_panels({**gallery, "is_sweep": False}, page)
    if name == "all" and is_comparison(gallery):
        return comparison_panels(gallery, page)
    if name == "all":
        return list(subject_panels(subjects[0], page).values())
    if name == "serving":
        return [panel for panel in [by_concurrency(subjects, page)] if panel]
    if len(subjects) == 1:
        return [panel for panel in [_OF_ONE[name](subjects[0], page)] if panel]
    return [
        Panel(f"{panel.title}: {page.name(subject['name'], 0.6)}", panel.height, panel.draw)
        for subject in subjects
        if (panel := _OF_ONE[name](subject, page))
    ]


def compose(panels: list[Panel], page: Page, *, verdict: str = "", managed: bool = False) -> Figure:
    """A lone panel gets no title, since a paper gives it a caption. `managed` is for pyplot."""
    titled = len(panels) > 1
    heights = [panel.height + 0.3 * titled for panel in panels]
    verdict = page.label(verdict)
    size = (page.width, sum(heights) + (0.3 + 0.16 * verdict.count("\n")) * bool(verdict))
    with matplotlib.rc_context(SETTINGS):
        if managed:
            from matplotlib import pyplot

            figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=ReportFigure)
        else:
            figure = ReportFigure(figsize=size, layout="constrained")
        if verdict:
            figure.suptitle(verdict, x=0.01, ha="left", fontsize=9, fontweight="normal")
        parts = figure.subfigures(len(panels), squeeze=False, height_ratios=heights)
        for panel, part in zip(panels, parts.flat, strict=True):
            if titled:
                part.suptitle(panel.title, x=0.01, ha="left")
            panel.draw(part)
        # Ticks are made on first use, and only now take their look from our settings.
        for axes in figure.axes:
            axes.tick_params(labelsize=SETTINGS["font.size"], width=0.6)
    return figure


def build(gallery: Gallery, name: str, *, managed: bool = False) -> Figure:
    page = Page(gallery["unit"], PAGE_WIDTH)
    panels = _chosen(gallery, name, page)
    if not panels:
        lacking = _LACKING.get(name, "device with a known energy")
        raise Error(
            f"there is nothing to draw, because the result has no {lacking}. "
            "Choose another figure, or see its report."
        )
    verdict = gallery["verdict"] if name == "all" else ""
    return compose(panels, page, verdict=verdict, managed=managed)


def rendered(figure: Figure, kind: str, *, dpi: int = 200, fonts: str = "path") -> bytes:
    """With `fonts="none"`, an SVG leaves its text to the viewer's fonts."""
    content = io.BytesIO()
    settings = matplotlib.rc_context(SETTINGS | {"svg.fonttype": fonts})
    with settings, warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        figure.savefig(content, format=kind, dpi=dpi)
    # matplotlib warns once for each character.
    if fonts != "none" and any("missing from" in str(entry.message) for entry in raised):
        warnings.warn(
            "the font lacks some characters of the names; an .html report shows them", stacklevel=2
        )
    return content.getvalue()

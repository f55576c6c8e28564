"""Energy against time, with the best trade-offs marked."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from joulemark._plot.data import Gallery, Point
from joulemark._plot.style import FAINT, Page, Panel, capitalized, color, time_unit

_Look = dict[str, Any]
_BEST: _Look = {"marker": "*", "markersize": 12, "color": color(1)}
_TRADE_OFF: _Look = {"marker": "o", "markersize": 5.5, "color": color(0)}
_BEATEN: _Look = {"marker": "o", "markersize": 5.5, "color": FAINT, "markerfacecolor": "white"}


def trade_offs(gallery: Gallery, page: Page) -> Panel | None:
    if not (ranking := gallery["ranking"]):
        return None
    points = ranking["points"]
    looks = [_TRADE_OFF if point["trade_off"] else _BEATEN for point in points]
    looks[ranking["best"]] = _BEST
    time_name, size = time_unit(max(point["seconds"][0] for point in points))
    points = [{**point, "seconds": [s / size for s in point["seconds"]]} for point in points]

    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        front = sorted((p["seconds"][0], p["energy"][0]) for p in points if p["trade_off"])
        axes.plot(*zip(*front, strict=True), color=color(0))
        for point, look in zip(points, looks, strict=True):
            seconds, energy = point["seconds"], point["energy"]
            axes.plot(seconds[1:], energy[:1] * 2, seconds[:1] * 2, energy[1:], c=FAINT, lw=0.6)
            axes.plot(seconds[0], energy[0], zorder=3, **look)
        axes.set_xlabel(page.label(f"{capitalized(ranking['time_words'])} ({time_name})"))
        axes.set_ylabel(page.label(f"{capitalized(ranking['energy_words'])} ({page.unit})", 34))
        axes.margins(0.14)
        axes.set(xlim=(max(axes.get_xlim()[0], 0), None), ylim=(max(axes.get_ylim()[0], 0), None))
        axes.locator_params(nbins=4 if page.narrow else 7)
        axes.grid()
        keys = {"least energy": _BEST, "best trade-offs": _TRADE_OFF, "beaten in both": _BEATEN}
        page.legend(
            axes,
            [
                (Line2D([], [], linestyle="", **look), name)
                for name, look in keys.items()
                if look in looks
            ],
        )
        names = [page.name(subject["name"], 0.4) for subject in gallery["subjects"]]
        order = sorted(range(len(points)), key=lambda i: (looks[i] != _BEST, looks[i] == _BEATEN))
        named = _name_points(axes, [(points[i], names[i]) for i in order], page)
        notes = {
            "Points are means, and whiskers reach the extreme runs.": True,
            "Names that do not fit are left out.": named < len(points),
        }
        page.note(figure, notes)

    return Panel("Energy against time", 3.6, draw)


def _name_points(axes: Axes, points: list[tuple[Point, str]], page: Page) -> int:
    """Each name takes the first free corner of its point. Returns how many found one."""
    # In typographic points, and a little less than the layout will give.
    width, height = 72 * (page.width - 1), 72 * 2.4
    to_unit = axes.transLimits.transform
    places = [to_unit((p["seconds"][0], p["energy"][0])) * (width, height) for p, _ in points]
    taken = [Bbox.from_bounds(x - 3, y - 3, 6, 6) for x, y in places]
    for (point, name), (x, y) in zip(points, places, strict=True):
        length = 4.7 * len(name)
        for across, up in ((5, 4), (5, -13), (-5 - length, 4), (-5 - length, -13)):
            box = Bbox.from_bounds(x + across, y + up, length, 9)
            if box.x0 >= 0 and box.x1 <= width + 10 and not box.count_overlaps(taken):
                at, side = (point["seconds"][0], point["energy"][0]), 5 if across > 0 else -5
                align = "left" if across > 0 else "right"
                axes.annotate(name, at, (side, up), textcoords="offset points", ha=align, size=8)
                taken.append(box)
                break
    return len(taken) - len(points)

"""Energy per token against concurrency, beside throughput and latency."""

from collections.abc import Callable

from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import ScalarFormatter

from joulemark._plot.data import Level, Subject
from joulemark._plot.style import Page, Panel, color, floats

_FEW_REQUESTS = 10


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else 1000 * seconds


def by_concurrency(subjects: list[Subject], page: Page) -> Panel | None:
    subjects = [subject for subject in subjects if subject["concurrency"]]
    levels = [level for subject in subjects for level in subject["concurrency"]]
    quantities: dict[str, Callable[[Level], float | None]] = {
        f"Energy per output token ({page.unit})": lambda level: level["energy"],
        "Output tokens per second": lambda level: level["throughput"],
        "Time between tokens (ms)": lambda level: _milliseconds(level["token_latency"]),
        "Time to first token (ms)": lambda level: _milliseconds(level["first_token"]),
    }
    known = {label: of for label, of in quantities.items() if any(map(of, levels))}
    if not known:
        return None
    columns = 1 if page.narrow else min(len(known), 2)
    rows = -(-len(known) // columns)

    def draw(figure: SubFigure) -> None:
        for place, (label, value_of) in enumerate(known.items()):
            axes = figure.add_subplot(rows, columns, place + 1)
            for index, subject in enumerate(subjects):
                own = subject["concurrency"]
                across, values = [level["concurrency"] for level in own], floats(map(value_of, own))
                fills = ["white" if lv["count"] < _FEW_REQUESTS else color(index) for lv in own]
                axes.plot(across, values, color=color(index))
                axes.scatter(across, values, 18, c=fills, edgecolors=color(index), zorder=3)
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter(ScalarFormatter())
            axes.set(xlabel="Requests in flight", ylabel=label)
            axes.set_xlim(0.85, max(2.2, 1.2 * max(level["concurrency"] for level in levels)))
            axes.set_ylim(0, 1.1 * max(value_of(level) or 0 for level in levels))
            axes.grid()
            if place == 0 and len(subjects) > 1:
                names = [page.name(subject["name"], 0.25) for subject in subjects]
                page.legend(
                    axes, [(Line2D([], [], color=color(i)), n) for i, n in enumerate(names)]
                )
        notes = {
            "The energy is attributed. It includes the prefill, but no idle time.": True,
            "It includes an estimate.": any(d["estimated"] for s in subjects for d in s["devices"]),
            f"Hollow points have under {_FEW_REQUESTS} requests.": any(
                level["count"] < _FEW_REQUESTS for level in levels
            ),
        }
        page.note(figure, notes)

    return Panel("Energy per token", 0.3 + 2.1 * rows, draw)

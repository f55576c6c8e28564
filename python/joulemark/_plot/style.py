"""The look that all figures share: fit for print, and for readers who are color-blind."""

import dataclasses
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Okabe and Ito's palette for lines and bars, and Paul Tol's light one for what lies behind them.
STRONG = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#7f7f7f")
LIGHT = ("#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#ee8866", "#bbcc33", "#77aadd", "#aaaaaa")
INK = "#222222"
FAINT = "#666666"
ESTIMATE: dict[str, Any] = {"facecolor": "white", "hatch": "/////", "linewidth": 0.8}

SETTINGS: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "figure.titlesize": 10,
    "figure.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "text.usetex": False,
    "text.parse_math": True,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


@dataclasses.dataclass(frozen=True)
class Page:
    unit: str
    width: float  # In inches.

    @property
    def narrow(self) -> bool:
        return self.width < 5

    def name(self, words: str, share: float = 1 / 3) -> str:
        """A user's text, cut to fit that share of the width, and never a formula.

        A path loses its first parts, and other text its middle.
        """
        room = max(int(self.width * 14 * share), 7)
        if len(words) > room:
            end = None if " " in words else re.search(r"[./](.{6,})", words[-room:])
            words = f"…{end[1]}" if end else f"{words[: room // 3]}…{words[room // 3 - room + 1 :]}"
        return words.replace("$", r"\$")

    def label(self, words: str, room: int | None = None) -> str:
        """A user's text in lines of that many characters, by default across the page."""
        return textwrap.fill(words, room or int(self.width * 13.5)).replace("$", r"\$")

    def note(self, figure: SubFigure, sentences: dict[str, bool]) -> None:
        """Writes those that hold below the panel."""
        if words := " ".join(sentence for sentence, holds in sentences.items() if holds):
            figure.supxlabel(textwrap.fill(words, int(self.width * 17)), fontsize=7.5, color=FAINT)

    def legend(self, axes: Axes, entries: Sequence[tuple[Artist, str]], share: float = 1) -> None:
        """Above the axes, where it hides nothing. They have that share of the width."""
        longest = max(len(label) for _, label in entries) + 8
        columns = max(int(self.width * share * 13 / longest), 1)
        # matplotlib fills a legend by column, and people read it by row.
        entries = [entry for column in range(columns) for entry in entries[column::columns]]
        legend = axes.legend(
            [handle for handle, _ in entries],
            ["?"] * len(entries),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            borderaxespad=0.2,
            columnspacing=1.2,
        )
        # Set afterwards, because matplotlib drops a label that starts with an underscore.
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set_text(label)


@dataclasses.dataclass(frozen=True)
class Panel:
    title: str
    height: float  # In inches.
    draw: Callable[[SubFigure], None]


def color(index: int) -> str:
    return STRONG[index % len(STRONG)]


def capitalized(words: str) -> str:
    return words[:1].upper() + words[1:]


def floats(values: Iterable[float | None]) -> Floats:
    return np.array([math.nan if value is None else value for value in values], dtype=np.float64)


def number(value: float) -> str:
    """Three significant digits, or all whole ones."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def time_unit(seconds: float) -> tuple[str, float]:
    for name, size, least in (("h", 3600, 3 * 3600), ("min", 60, 600), ("s", 1, 1)):
        if seconds >= least:
            return name, size
    return "ms", 1e-3


def steps(values: Floats, width: float) -> tuple[Floats, Floats]:
    """The corners of a line that holds each bin's value across the bin."""
    times = np.repeat(np.arange(len(values) + 1) * width, 2)[1:-1]
    return times, np.repeat(values, 2)


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Sets up axes for horizontal bars, of which the first is at the top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    axes.locator_params(axis="x", nbins=5)


def write_values(axes: Axes, values: list[tuple[float, str]], room: float = 1.3) -> None:
    """Each (position, text) goes to the right of its row's bar."""
    for row, (position, words) in enumerate(values):
        axes.annotate(words, (position, row), (4, 0), textcoords="offset points", va="center")
    axes.set_xlim(0, room * max(position for position, _ in values) or 1)

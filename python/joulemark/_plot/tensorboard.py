"""Event files, through TensorBoard's own writer."""

import contextlib
import dataclasses
import os
import textwrap
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import SubFigure
from tensorboard.compat.proto import event_pb2, summary_pb2, tensor_pb2, types_pb2
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from joulemark._plot.data import Gallery, Subject, Table
from joulemark._plot.figure import (
    PAGE_WIDTH,
    comparison_panels,
    compose,
    is_comparison,
    rendered,
    subject_panels,
)
from joulemark._plot.style import Floats, Page, Panel, color

# TensorBoard itself shows a sample of 1,000 points, and is slow with very many charts.
_MOST_POINTS = 1000
_MOST_LAYERS = 200


@dataclasses.dataclass(frozen=True)
class Training:
    """As python/bindings/layers.cpp gives them."""

    rows: list[dict[str, Any]]
    pass_columns: Sequence[Sequence[float]]
    losses: dict[int, float]


class _Events:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # An absolute path, so that the writer never takes it for a URL.
        self._writer = EventFileWriter(os.fspath(folder.resolve()), 1000, 120, ".joulemark")

    def close(self) -> None:
        self._writer.close()

    def _add(self, tag: str, step: int = 0, note: str = "", **content: Any) -> None:
        if note:
            content["metadata"] = summary_pb2.SummaryMetadata(summary_description=note)
        summary = summary_pb2.Summary(value=[summary_pb2.Summary.Value(tag=tag, **content)])
        self._writer.add_event(event_pb2.Event(wall_time=time.time(), step=step, summary=summary))

    def scalar(self, tag: str, step: int, value: float, note: str = "") -> None:
        self._add(tag, step, note, simple_value=value)

    def series(self, tag: str, steps: Floats, values: Floats, note: str = "") -> None:
        """A long one becomes the means of equal stretches."""
        for part in np.array_split(np.arange(len(steps)), min(len(steps), _MOST_POINTS) or 1):
            if len(part):
                self.scalar(tag, int(steps[part[-1]]), float(values[part].mean()), note)

    def histogram(self, tag: str, values: Floats, note: str = "") -> None:
        if len(values) < 2:
            return
        low, high = float(values.min()), float(values.max())
        counts, edges = np.histogram(values, 30, (low, max(high, low * 1.001, low + 1e-12)))
        histogram = summary_pb2.HistogramProto(
            min=low,
            max=high,
            num=len(values),
            sum=values.sum(),
            sum_squares=values @ values,
            bucket_limit=edges,
            bucket=[0, *counts],
        )
        self._add(tag, 0, note, histo=histogram)

    def figure(self, panel: Panel, page: Page) -> None:
        figure = compose([panel], page)
        width, height = (round(inches * 150) for inches in figure.get_size_inches())
        content = rendered(figure, "png", dpi=150)
        image = summary_pb2.Summary.Image(
            height=height, width=width, colorspace=4, encoded_image_string=content
        )
        self._add(f"figures/{panel.title}", image=image)

    def text(self, tag: str, lines: list[str]) -> None:
        """TensorBoard reads Markdown, in which an indented block stays as it is."""
        if lines:
            block = textwrap.indent("\n".join(lines), "    ").encode()
            plugin = summary_pb2.SummaryMetadata.PluginData(plugin_name="text")
            self._add(
                tag,
                tensor=tensor_pb2.TensorProto(dtype=types_pb2.DT_STRING, string_val=[block]),
                metadata=summary_pb2.SummaryMetadata(plugin_data=plugin),
            )


def _doubt(row: Mapping[str, Any]) -> str:
    """For a chart's description. In its tag, it would part the charts of two runs."""
    words = "Its power is from a replay. " * bool(row.get("isolated"))
    return words + "Unresolved: not a figure to rely on." * (not row["resolved"])


def _lines(table: Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table["rows"], strict=False)]
    return [
        "  ".join(
            cell.ljust(width) if side == "l" else cell.rjust(width)
            for cell, width, side in zip(row, widths, table["alignment"], strict=False)
        )
        for row in table["rows"]
        if len(table["rows"]) > table["headed"]
    ]


def _write_subject(events: _Events, subject: Subject, page: Page) -> None:
    for panel in subject_panels(subject, page).values():
        events.figure(panel, page)
    for table in subject["tables"].values():
        events.text(f"tables/{table['title']}", _lines(table))
    advice = [f"{piece['finding']} {piece['action']}" for piece in subject["advice"]]
    for name, paragraphs in (("warnings", subject["warnings"]), ("advice", advice)):
        events.text(name, [textwrap.fill(words, 100) + "\n" for words in paragraphs or ["None."]])
    width = subject["runs"][subject["shown_run"]]["bin_seconds"]
    for device in subject["devices"]:
        tag = f"watts by millisecond/{device['id']}" + " (estimate)" * device["estimated"]
        for index, watts in enumerate(device["watts"]["mean"] if device["watts"] else []):
            events.scalar(tag, round(index * width * 1000), np.nan if watts is None else watts)
    for region in subject["regions"]:
        calls = np.array(region["calls"], dtype=np.float64)
        events.histogram(f"{page.unit} per call/{region['path']}", calls, _doubt(region))


def _loss_panel(joules: Floats, losses: Floats) -> Panel:
    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        axes.plot(joules, losses, color=color(0), marker="." if len(losses) < 50 else "")
        axes.set(xlabel="Energy of all passes so far (J)", ylabel="Loss")
        axes.grid()

    return Panel("Loss against energy", 3, draw)


def _write_training(events: _Events, training: Training, page: Page) -> None:
    passes, places, _, joules = (np.asarray(column, np.float64) for column in training.pass_columns)
    if not len(passes):
        return
    rows = training.rows
    note = " (with estimates)" * any(row["self_estimated_joules"] for row in rows)
    outermost = np.array([row["depth"] == 0 for row in rows])[places.astype(int)]
    totals = np.bincount(passes.astype(int), joules * outermost).astype(np.float64)
    events.series(f"joules per pass{note}/all", np.arange(len(totals), dtype=np.float64), totals)
    events.histogram(f"joules per pass{note}/all", totals)
    # The outermost, and not the costliest, so that every run has the same.
    for place in sorted(range(len(rows)), key=lambda at: rows[at]["depth"])[:_MOST_LAYERS]:
        row, in_row = rows[place], places == place
        tag = f"{row['phase']} joules per pass{note}/{row['name']}"
        events.series(tag, passes[in_row], joules[in_row], _doubt(row))
        events.histogram(tag, joules[in_row], _doubt(row))
    if losses := {index: loss for index, loss in training.losses.items() if index < len(totals)}:
        spent = totals.cumsum()[list(losses)]
        for (index, loss), so_far in zip(losses.items(), spent, strict=True):
            events.scalar("loss/by pass", index, loss)
            events.scalar(f"loss/by joule{note}", round(so_far), loss)
        events.figure(_loss_panel(spent, np.array(list(losses.values()))), page)


def write(gallery: Gallery, folder: Path, training: Training | None = None) -> None:
    """Several subjects each get a folder within it, which TensorBoard shows as a run."""
    page = Page(gallery["unit"], PAGE_WIDTH)
    subjects = gallery["subjects"]
    with contextlib.closing(_Events(folder)) as events:
        for panel in comparison_panels(gallery, page) if is_comparison(gallery) else []:
            events.figure(panel, page)
        if len(subjects) == 1:
            _write_subject(events, subjects[0], page)
        if training:
            _write_training(events, training, page)
    for number, subject in enumerate(subjects if len(subjects) > 1 else [], 1):
        name = "".join(char if char.isalnum() else "_" for char in subject["name"][-50:])
        write({**gallery, "subjects": [subject]}, folder / f"{number}-{name}")

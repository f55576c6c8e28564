"""Energy by device and by region."""

from matplotlib.artist import Artist
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch

from joulemark._plot.data import Subject
from joulemark._plot.style import (
    ESTIMATE,
    FAINT,
    INK,
    Page,
    Panel,
    color,
    name_rows,
    number,
    write_values,
)

_ROW_HEIGHT = 0.26


def by_device(subject: Subject, page: Page) -> Panel | None:
    devices = subject["devices"]
    if not devices:
        return None

    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        values = []
        for row, device in enumerate(devices):
            energy, band = device["energy"], device["band"]
            look = {**ESTIMATE, "edgecolor": color(row)} if device["estimated"] else {}
            axes.barh(row, energy, 0.65, **{"facecolor": color(row), **look})
            if device["idle"]:
                axes.barh(row, device["idle"], 0.25, color="white", edgecolor=INK, linewidth=0.6)
            if band:
                axes.plot(band, [row, row], color=INK, marker="|", linewidth=0.8)
            mark = "~" if device["estimated"] else ""
            values.append(
                (band[1] if band else energy, mark + number(energy) + "*" * device["gapped"])
            )
        name_rows(axes, [page.name(device["id"]) for device in devices])
        write_values(axes, values)
        axes.set_xlabel(f"Energy ({page.unit})")
        entries: list[tuple[Artist, str]] = []
        if any(device["estimated"] for device in devices):
            ranged = any(device["band"] for device in devices)
            label = "estimate, with its likely range" if ranged else "estimate"
            entries.append((Patch(edgecolor=FAINT, **ESTIMATE), label))
        if any((device["idle"] or 0) > 0.005 * axes.get_xlim()[1] for device in devices):
            entries.append((Patch(facecolor="white", edgecolor=INK, linewidth=0.6), "spent idle"))
        if entries:
            page.legend(axes, entries)
        notes = {
            "* Too low: its readings have a gap.": any(device["gapped"] for device in devices),
            "Only the costliest devices are shown.": subject["devices_left_out"],
        }
        page.note(figure, notes)

    return Panel("Energy by device", 1.15 + _ROW_HEIGHT * len(devices), draw)


def by_region(subject: Subject, page: Page) -> Panel | None:
    regions = subject["regions"]
    if not regions:
        return None

    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        values = []
        for row, region in enumerate(regions):
            measured, estimated = region["measured"] or 0, region["estimated"] or 0
            axes.barh(row, measured, 0.65, color=color(0), alpha=1 if region["resolved"] else 0.4)
            if estimated:
                axes.barh(row, estimated, 0.65, measured, edgecolor=color(0), **ESTIMATE)
            error = (region["error"] or 0) if measured > estimated else 0
            if error:
                reach = [max(measured - error, 0), measured + error]
                axes.plot(reach, [row, row], color=INK, marker="|", linewidth=0.8)
            words = "~" * bool(estimated) + number(measured + estimated)
            words = "unknown" if region["measured"] is None else words
            values.append(
                (measured + max(estimated, error), words + "*" * (not region["resolved"]))
            )
        labels = [page.name(region["path"]) for region in regions]
        any_estimate = any(region["estimated"] for region in regions)
        if (rest := subject["unmarked"]) is not None:
            axes.barh(len(regions), rest, 0.65, color="#bbbbbb")
            labels.append("(unmarked)")
            values.append((rest, "~" * any_estimate + number(rest)))
        name_rows(axes, labels)
        write_values(axes, values)
        axes.set_xlabel(f"Energy ({page.unit})")
        if any_estimate:
            hatched = Patch(edgecolor=color(0), **ESTIMATE)
            page.legend(axes, [(Patch(color=color(0)), "measured"), (hatched, "estimate")])
        notes = {
            "A region includes those within it.": any(region["depth"] for region in regions),
            "Whiskers are one standard deviation.": any(region["error"] for region in regions),
            "* Unresolved: not a figure to rely on.": not all(r["resolved"] for r in regions),
            "Only the costliest are shown.": subject["regions_left_out"],
        }
        page.note(figure, notes)

    return Panel("Energy by region", 1.5 + _ROW_HEIGHT * len(regions), draw)

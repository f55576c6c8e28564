"""Energy by layer and phase."""

from matplotlib.figure import SubFigure
from matplotlib.patches import Patch

from joulemark._plot.data import Layer, Subject
from joulemark._plot.style import Page, Panel, color, name_rows, number, write_values

_COLORS = {
    "forward": color(0),
    "evaluate": color(6),
    "prefill": color(4),
    "decode": color(3),
    "backward": color(1),
    "recompute": color(5),
    "loss": color(2),
    "other": "#999999",
}


def _title(layer: Layer) -> str:
    """A layer of a sequence has only a number for a name."""
    is_numbered = layer["name"].rpartition(".")[2].strip("*0123456789") == ""
    return f"{layer['name']}:{layer['type']}" if is_numbered else layer["name"]


def by_layer(subject: Subject, page: Page) -> Panel | None:
    layers = subject["layers"]
    if not layers:
        return None
    parts = [part for layer in layers for part in layer["parts"]]
    estimated = any(device["estimated"] for device in subject["devices"])

    def draw(figure: SubFigure) -> None:
        axes = figure.subplots()
        values = []
        for row, layer in enumerate(layers):
            total = doubtful = 0.0
            for part in layer["parts"]:
                look = _COLORS.get(part["phase"], _COLORS["other"])
                axes.barh(row, part["energy"], 0.65, total, color=look, linewidth=0)
                total += part["energy"]
                doubtful += part["energy"] * (not part["resolved"])
            values.append((total, "~" * estimated + number(total) + "†" * (doubtful > total / 20)))
        name_rows(axes, [page.name(_title(layer), 0.45) for layer in layers])
        write_values(axes, values)
        axes.set_xlabel(f"Energy ({page.unit})")
        phases = {part["phase"] for part in parts}
        if shown := [(Patch(color=hue), name) for name, hue in _COLORS.items() if name in phases]:
            page.legend(axes, shown, 0.65)
        notes = {
            "The costliest layers, each without those within it.": True,
            "A * in a name stands for all repeated blocks.": any("*" in r["name"] for r in layers),
            "Their power is from replays.": any(part["isolated"] for part in parts),
            "† Unresolved: not a figure to rely on.": any(text[-1] == "†" for _, text in values),
            "~ Includes an estimate.": estimated,
        }
        page.note(figure, notes)

    return Panel("Energy by layer", 1.5 + 0.24 * len(layers), draw)

"""Saves and shows figures."""

import os
import secrets
from pathlib import Path

from matplotlib.figure import Figure

from joulemark._plot.data import Gallery
from joulemark._plot.figure import build, rendered
from joulemark._plot.page import html

_KINDS = ("html", "png", "svg", "pdf")


def kind_of(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _KINDS:
        raise ValueError(f"the file must end in .html, .png, .svg or .pdf, not {path.name!r}")
    return kind


def save(gallery: Gallery, path: Path, name: str, figure: Figure | None = None) -> None:
    kind = kind_of(path)
    content = (
        html(gallery).encode() if kind == "html" else rendered(figure or build(gallery, name), kind)
    )
    replace(path, content)


def replace(path: Path, content: bytes) -> None:
    """Readers see the old file or the new, never a part."""
    target = path.resolve()
    draft = target.with_name(f".plot-{secrets.token_hex(8)}")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def plot(gallery: Gallery, path: Path | None, name: str, *, show: bool) -> Figure:
    if path:
        kind_of(path)
    figure = build(gallery, name, managed=show)
    if path:
        save(gallery, path, name, figure)
    if show:
        from matplotlib import pyplot

        pyplot.show()
    return figure

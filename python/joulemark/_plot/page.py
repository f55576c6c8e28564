"""The HTML report: one file, with nothing to fetch."""

import base64
import dataclasses
import hashlib
from collections.abc import Sequence
from importlib import resources

import jinja2
from markupsafe import Markup

from joulemark._plot.data import Gallery, Table
from joulemark._plot.figure import (
    comparison_panels,
    compose,
    is_comparison,
    rendered,
    subject_panels,
)
from joulemark._plot.style import STRONG, Page, Panel

# A phone gets figures of its own, because shrinking the wide ones would make them unreadable.
_WIDTHS = (8.4, 3.8)
# Of more results than this, only the best gets figures of its own, which take seconds to draw.
_MOST_DRAWN = 4


@dataclasses.dataclass(frozen=True)
class Picture:
    title: str
    wide: str
    narrow: str


def _picture(panels: Sequence[Panel], pages: list[Page]) -> Picture:
    sources = []
    for panel, page in zip(panels, pages, strict=True):
        content = rendered(compose([panel], page), "svg", fonts="none")
        sources.append("data:image/svg+xml;base64," + base64.b64encode(content).decode())
    return Picture(panels[0].title, *sources)


def _without_empty_columns(table: Table) -> Table:
    body = table["rows"][table["headed"] :]
    kept = [i for i in range(len(table["alignment"])) if any(row[i] for row in body)]
    return {
        **table,
        "alignment": "".join(table["alignment"][i] for i in kept),
        "rows": [[row[i] for i in kept] for row in table["rows"]] if body else [],
    }


def _with_code(words: str) -> Markup:
    """What stands between backticks is code."""
    pieces = words.split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if index % 2 else piece
        for index, piece in enumerate(pieces)
    )


def html(gallery: Gallery) -> str:
    pages = [Page(gallery["unit"], width) for width in _WIDTHS]
    subjects = gallery["subjects"]
    compared = [
        comparison_panels(gallery, page) if is_comparison(gallery) else [] for page in pages
    ]
    pictures = []
    best = gallery["ranking"]["best"] if gallery["ranking"] else 0
    for index, subject in enumerate(subjects):
        is_drawn = len(subjects) <= _MOST_DRAWN or index == best
        wide, narrow = (subject_panels(subject, page) if is_drawn else {} for page in pages)
        pictures.append({name: _picture((wide[name], narrow[name]), pages) for name in wide})
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["compact"] = _without_empty_columns
    environment.filters["with_code"] = _with_code
    files = resources.files("joulemark._plot")
    template = files.joinpath("report.html").read_text("utf-8")
    script = files.joinpath("flame.js").read_text("utf-8")
    return environment.from_string(template).render(
        gallery=gallery,
        comparing=is_comparison(gallery),
        comparisons=[_picture(pair, pages) for pair in zip(*compared, strict=True)],
        pictures=pictures,
        each=zip,
        colors=STRONG,
        script=script,
        # The page's policy lets this script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )

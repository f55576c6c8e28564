"""The HTML report: one file, with nothing to fetch."""

import base64
import dataclasses
import hashlib
from collections.abc import Sequence
from importlib import resources

import jinja2

from joulemark._plot.data import Gallery, Table
from joulemark._plot.figure import (
    comparison_panels,
    compose,
    is_comparison,
    rendered,
    subject_panels,
)
from joulemark._plot.style import Page, Panel

# A phone gets figures of its own, because shrinking the wide ones would make them unreadable.
_WIDTHS = (8.4, 3.8)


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


def html(gallery: Gallery) -> str:
    pages = [Page(gallery["unit"], width) for width in _WIDTHS]
    subjects = gallery["subjects"]
    compared = [
        comparison_panels(gallery, page) if is_comparison(gallery) else [] for page in pages
    ]
    pictures = []
    for subject in subjects:
        wide, narrow = (subject_panels(subject, page) for page in pages)
        pictures.append({name: _picture((wide[name], narrow[name]), pages) for name in wide})
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["compact"] = _without_empty_columns
    files = resources.files("joulemark._plot")
    template = files.joinpath("report.html").read_text("utf-8")
    script = files.joinpath("flame.js").read_text("utf-8")
    return environment.from_string(template).render(
        gallery=gallery,
        comparing=is_comparison(gallery),
        comparisons=[_picture(pair, pages) for pair in zip(*compared, strict=True)],
        pictures=pictures,
        script=script,
        # The page's policy lets this script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )

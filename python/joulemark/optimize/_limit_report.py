from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from joulemark._extras import extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from joulemark._arguments import FilePath


class PowerLimitReport:
    """The probed curve and the measured saving. Printing it gives the summary."""

    def __init__(self, content: str, text: str) -> None:
        self._content = content
        self._text = text

    def to_dict(self) -> dict[str, Any]:
        """What `joulemark tune --json` has under `power_limit`."""
        result: dict[str, Any] = json.loads(self._content)
        return result

    def plot(self, path: FilePath | None = None, *, show: bool = False) -> Figure:
        """Draw energy and time against the limit. With a `path`, save it as .png, .svg or .pdf."""
        with extra("plot()", "plot"):
            from joulemark._plot import limits
        return limits.plot(self.to_dict(), None if path is None else Path(path), show=show)

    def __repr__(self) -> str:
        warnings = [warning["message"] for warning in self.to_dict()["warnings"]]
        return "\n".join([*self._text.splitlines(), *warnings])

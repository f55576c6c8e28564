from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from joulemark._extras import extra
from joulemark.optimize._tuning import TuningReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from joulemark._arguments import FilePath


class SettingReport(TuningReport):
    """The probed curve and the measured saving. Printing it gives the summary."""

    def plot(self, path: FilePath | None = None, *, show: bool = False) -> Figure:
        """Draw energy and time against the setting. A `path` may end in .png, .svg or .pdf."""
        with extra("plot()", "plot"):
            from joulemark._plot import settings
        return settings.plot(self.to_dict(), None if path is None else Path(path), show=show)


class PowerLimitReport(SettingReport):
    """Of a `PowerLimitOptimizer`."""


class ClockReport(SettingReport):
    """Of a `ClockOptimizer`."""

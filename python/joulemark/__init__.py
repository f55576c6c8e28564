"""Measure the energy of programs, and of regions of their code: GPU, CPU and RAM."""

# The modules of this package import `typing` and the like only for type checkers or on first use,
# because they would double the time that importing it takes.

from joulemark import _ipython, testing
from joulemark._core import Error, region
from joulemark._core import version as __version__
from joulemark._ipython import load_ipython_extension
from joulemark._measure.meter import Meter
from joulemark._measure.request import request
from joulemark._measure.shared import measure, report
from joulemark._measure.steps import steps
from joulemark._measure.window import Window
from joulemark._region import RegionResult
from joulemark._report import Report, load, plot

__all__ = [
    "Error",
    "Meter",
    "RegionResult",
    "Report",
    "Window",
    "__version__",
    "load",
    "load_ipython_extension",
    "measure",
    "plot",
    "region",
    "report",
    "request",
    "steps",
    "testing",
]

_ipython.load_if_running()

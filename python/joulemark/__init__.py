"""Measure the energy of programs, and of regions of their code: GPU, CPU and RAM."""

# The modules of this package import `typing` and the like only for type checkers or on first use,
# because they would double the time that importing it takes.

from joulemark import _ipython, testing
from joulemark._core import Error, region
from joulemark._core import version as __version__
from joulemark._ipython import load_ipython_extension
from joulemark._meter import Meter
from joulemark._report import Report, load, plot
from joulemark._shared import measure, report
from joulemark._steps import steps
from joulemark._window import Window

__all__ = [
    "Error",
    "Meter",
    "Report",
    "Window",
    "__version__",
    "load",
    "load_ipython_extension",
    "measure",
    "plot",
    "region",
    "report",
    "steps",
    "testing",
]

_ipython.load_if_running()

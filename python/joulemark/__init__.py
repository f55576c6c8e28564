"""Measure the energy of programs, and of regions of their code: GPU, CPU and RAM."""

# The modules of this package import `typing` and the like only for type checkers or on first use,
# because they would double the time that importing it takes.

import os
import sys

from joulemark._core import Error, region
from joulemark._core import version as __version__
from joulemark._measure.meter import Meter
from joulemark._measure.shared import measure, report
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

# The modules of the names that are imported on first use.
_HOMES = {
    "load_ipython_extension": "_ipython",
    "request": "_measure.request",
    "steps": "_measure.steps",
    "testing": "testing",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from joulemark import testing
    from joulemark._ipython import load_ipython_extension
    from joulemark._measure.request import request
    from joulemark._measure.steps import steps
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = __import__(f"{__name__}.{_HOMES[name]}", fromlist=["__name__"])
        return globals().setdefault(name, home if name == "testing" else getattr(home, name))

    # A child would wait forever for an import that another thread had begun.
    os.register_at_fork(before=lambda: [__getattr__(name) for name in _HOMES.keys() - globals()])


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})


if "IPython" in sys.modules:
    from joulemark._ipython import load_if_running

    load_if_running()

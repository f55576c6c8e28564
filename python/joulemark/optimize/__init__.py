"""Spend less energy on training.

The adapters for trainers are in `joulemark.torch.huggingface` and `joulemark.torch.lightning`.
"""

from joulemark.optimize._batch.optimizer import BatchSizeOptimizer
from joulemark.optimize._batch.search import BatchSizeSearch, Trial
from joulemark.optimize._callback import Callback, Callbacks
from joulemark.optimize._early_stop import EarlyStop
from joulemark.optimize._pipeline.optimizer import PipelineOptimizer, PipelineReport
from joulemark.optimize._setting.optimizer import ClockOptimizer, PowerLimitOptimizer
from joulemark.optimize._setting.report import ClockReport, PowerLimitReport
from joulemark.optimize._setting.search import ClockSearch, PowerLimitSearch
from joulemark.optimize._setting.selectors import Cost, Energy, MaxSlowdown, Measurement, Time

__all__ = [
    "BatchSizeOptimizer",
    "BatchSizeSearch",
    "Callback",
    "Callbacks",
    "ClockOptimizer",
    "ClockReport",
    "ClockSearch",
    "Cost",
    "EarlyStop",
    "Energy",
    "MaxSlowdown",
    "Measurement",
    "PipelineOptimizer",
    "PipelineReport",
    "PowerLimitOptimizer",
    "PowerLimitReport",
    "PowerLimitSearch",
    "Time",
    "Trial",
]

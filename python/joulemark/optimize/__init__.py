"""Spend less energy on training.

The adapters for trainers are in `joulemark.torch.huggingface` and `joulemark.torch.lightning`.
"""

from joulemark.optimize._batch_size import BatchSizeOptimizer
from joulemark.optimize._callback import Callback, Callbacks
from joulemark.optimize._early_stop import EarlyStop
from joulemark.optimize._limit_report import PowerLimitReport
from joulemark.optimize._limit_search import PowerLimitSearch
from joulemark.optimize._pipeline import PipelineOptimizer, PipelineReport
from joulemark.optimize._power_limit import PowerLimitOptimizer
from joulemark.optimize._selectors import Cost, Energy, MaxSlowdown, Measurement, Time
from joulemark.optimize._size_search import BatchSizeSearch, Trial

__all__ = [
    "BatchSizeOptimizer",
    "BatchSizeSearch",
    "Callback",
    "Callbacks",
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

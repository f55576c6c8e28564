"""Spend less energy on training.

The adapters for trainers are in `joulemark.torch.huggingface` and `joulemark.torch.lightning`.
"""

from joulemark.optimize._batch.optimizer import BatchSizeOptimizer
from joulemark.optimize._batch.search import BatchSizeSearch, Trial
from joulemark.optimize._callback import Callback, Callbacks
from joulemark.optimize._early_stop import EarlyStop
from joulemark.optimize._limit.optimizer import PowerLimitOptimizer
from joulemark.optimize._limit.report import PowerLimitReport
from joulemark.optimize._limit.search import PowerLimitSearch
from joulemark.optimize._limit.selectors import Cost, Energy, MaxSlowdown, Measurement, Time
from joulemark.optimize._pipeline.optimizer import PipelineOptimizer, PipelineReport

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

"""The energy of a PyTorch model's layers, and of the parts of its training.

The callbacks for trainers are in `joulemark.torch.huggingface` and `joulemark.torch.lightning`.
"""

from joulemark.torch._profiler import LayerProfiler

__all__ = ["LayerProfiler"]

"""Notices when PyTorch starts a GPU, and from then on has regions follow it."""

from __future__ import annotations

import os
import sys

from joulemark import _core
from joulemark._measure import gpu_sync

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from joulemark._measure.gpu_regions import GpuRegions

_following: list[GpuRegions] = []


def _look() -> Callable[[int], None] | None:
    if not _following:
        try:
            api = gpu_sync.started_cuda() or sys.modules.get("torch.xpu")
            if api is None or not api.is_initialized() or not api.Event:
                return None
        except AttributeError:  # PyTorch is still being imported.
            return None
        from joulemark._measure.gpu_regions import GpuRegions

        _following.append(GpuRegions(api))
    return _following[0].tick


def flush(*, last: bool = False) -> None:
    """Before the marks are read."""
    for regions in _following:
        regions.flush(last=last)


def is_behind() -> bool:
    """Whether a GPU may have yet to reach some marks."""
    return any(regions.is_behind for regions in _following)


_core.time_regions_by(_look)
os.register_at_fork(after_in_child=_following.clear)

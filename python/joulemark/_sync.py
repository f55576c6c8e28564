"""Waits for queued GPU work, in the frameworks that the program already uses.

Nothing here imports a framework or starts one: a new CUDA context takes time and memory, and
breaks a later fork.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def synchronize() -> None:
    modules = sys.modules
    if (
        cuda := modules.get("torch.cuda") or getattr(modules.get("torch"), "cuda", None)
    ) is not None:
        _torch(cuda)
    if (jax := modules.get("jax")) is not None:
        _jax(jax)
    if (cupy := modules.get("cupy")) is not None:
        _cupy(cupy)


def _torch(cuda: ModuleType) -> None:
    if not cuda.is_initialized():
        return
    has_context = getattr(
        getattr(sys.modules["torch"], "_C", None), "_cuda_hasPrimaryContext", None
    )
    if has_context is None:
        cuda.synchronize()
        return
    in_use = [index for index in range(cuda.device_count()) if has_context(index)]
    # Waiting would invalidate a graph that is being captured.
    if cuda.current_device() in in_use and cuda.is_current_stream_capturing():
        return
    for index in in_use:
        cuda.synchronize(index)


def _jax(jax: ModuleType) -> None:
    started = getattr(sys.modules.get("jax._src.xla_bridge"), "backends_are_initialized", None)
    if started is not None and not started():
        return
    # JAX has no way to wait for a device, only for results.
    for array in jax.live_arrays():
        if not array.is_deleted():
            array.block_until_ready()


def _cupy(cupy: ModuleType) -> None:
    try:
        started = cupy.cuda.driver.ctxGetCurrent()
    except RuntimeError:  # The driver is missing, or has not been started.
        return
    if started and not cupy.cuda.get_current_stream().is_capturing():
        cupy.cuda.runtime.deviceSynchronize()

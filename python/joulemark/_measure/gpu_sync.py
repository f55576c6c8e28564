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
    if "torch" in modules and (cuda := started_cuda()) is not None:
        _torch(cuda)
    if (xpu := modules.get("torch.xpu")) is not None and xpu.is_initialized():
        xpu.synchronize()
    if (jax := modules.get("jax")) is not None:
        _jax(jax)
    if (cupy := modules.get("cupy")) is not None:
        _cupy(cupy)


def cuda_in_use(cuda: ModuleType) -> list[int]:
    """The ordinals on which a started torch.cuda has a context, or else its current one."""
    torch = sys.modules["torch"]
    has_context = getattr(getattr(torch, "_C", None), "_cuda_hasPrimaryContext", None)
    if has_context is None:
        return [cuda.current_device()]
    return [index for index in range(cuda.device_count()) if has_context(index)]


def started_cuda() -> ModuleType | None:
    cuda = sys.modules.get("torch.cuda") or getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def own_ordinal(cuda: ModuleType) -> int:
    """A rank may put its model on a GPU without making that the current one."""
    in_use, current = cuda_in_use(cuda), int(cuda.current_device())
    return current if current in in_use or not in_use else in_use[0]


def synchronize_stream(ordinal: int | None) -> None:
    """Only PyTorch's current stream, since another may wait for a rank that waits for us."""
    if (cuda := started_cuda()) is None:
        return
    with cuda.device(own_ordinal(cuda) if ordinal is None else ordinal):
        if not cuda.is_current_stream_capturing():
            cuda.current_stream().synchronize()


def _torch(cuda: ModuleType) -> None:
    in_use = cuda_in_use(cuda)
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

import sys

from joulemark import _ranks


def own_gpus() -> str:
    """The GPUs that this process works on, as far as PyTorch tells; otherwise all that it sees."""
    torch = sys.modules.get("torch")
    cuda = getattr(torch, "cuda", None)
    if cuda is None or not cuda.is_initialized():
        return "gpu"
    has_context = getattr(getattr(torch, "_C", None), "_cuda_hasPrimaryContext", None)
    in_use = [index for index in range(cuda.device_count()) if has_context and has_context(index)]
    if _ranks.is_one_of_several() or not in_use:
        in_use = sorted({*in_use, cuda.current_device()})
    return ",".join(f"cuda:{index}" for index in in_use)

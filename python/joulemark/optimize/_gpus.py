from joulemark import _sync


def own_gpus() -> str:
    """The GPUs that this process works on, as far as PyTorch tells; otherwise all that it sees."""
    if (cuda := _sync.started_cuda()) is None:
        return "gpu"
    return ",".join(f"cuda:{index}" for index in _sync.cuda_in_use(cuda) or [cuda.current_device()])

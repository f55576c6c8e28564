from joulemark._measure import gpu_sync


def own_gpus() -> str:
    """The GPUs that this process works on, as far as PyTorch tells; otherwise all that it sees."""
    if (cuda := gpu_sync.started_cuda()) is None:
        return "gpu"
    return ",".join(
        f"cuda:{index}" for index in gpu_sync.cuda_in_use(cuda) or [cuda.current_device()]
    )

from joulemark._measure import gpu_sync


def own_gpus() -> str:
    """The GPUs that this process works on, if PyTorch tells. Otherwise it is empty."""
    if (cuda := gpu_sync.started_cuda()) is None:
        return ""
    return ",".join(
        f"cuda:{index}" for index in gpu_sync.cuda_in_use(cuda) or [cuda.current_device()]
    )

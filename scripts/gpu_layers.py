"""The PyTorch step of check-gpu: are layers timed as the GPU ran them, with no waiting?

Its reference is each layer alone, between two synchronizations.
"""

import collections
import sys
import time

import torch
from torch import nn

from joulemark._measure import gpu_sync
from joulemark.torch import LayerProfiler

TOLERANCE = 0.15
PASSES = 20


def seconds_alone(layer: nn.Module, batch: torch.Tensor) -> float:
    layer(batch)
    gpu_sync.synchronize()
    start = time.perf_counter()
    for _ in range(PASSES):
        layer(batch)
    gpu_sync.synchronize()
    return time.perf_counter() - start


def repeated(count: int, width: int) -> nn.Module:
    return nn.Sequential(*(nn.Linear(width, width) for _ in range(count)))


@torch.no_grad()
def main(device: str, width: int) -> bool:
    layers = collections.OrderedDict(short=repeated(1, width), long=repeated(3, width))
    model = nn.Sequential(layers).to(device)
    batch = torch.randn(2 * width, width, device=device)
    alone = {name: seconds_alone(layer, batch) for name, layer in layers.items()}
    with LayerProfiler(model) as profiler:
        model(batch)  # The first pass keeps a copy of its input.
        gpu_sync.synchronize()
        start = time.perf_counter()
        for _ in range(PASSES):
            model(batch)
        queued = time.perf_counter()
        gpu_sync.synchronize()
        queuing = (queued - start) / (time.perf_counter() - start)
    print(f"Queuing the passes took {queuing:.0%} of the time that they ran (limit 50%)")
    passed = queuing < 0.5
    regions = {region["name"]: region for region in profiler.report().to_dict()["regions"]}
    for name, seconds in alone.items():
        error = regions[name]["seconds"] / regions[name]["count"] / (seconds / PASSES) - 1
        passed &= abs(error) <= TOLERANCE
        print(f"The {name} layer's time differs by {error:+.1%} (limit {TOLERANCE:.0%})")
    profiler.isolate(3)
    print(profiler.table())
    return passed and all(
        w["code"] != "replay-failed" for w in profiler.report().to_dict()["warnings"]
    )


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1], int(sys.argv[2])) else 1)

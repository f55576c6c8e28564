"""Retrains a small network on fresh data, again and again, from a batch size that is too small.

    python examples/recurring.py [--store FILE_OR_URL] [--runs 12]

Under torchrun, each rank takes its part of every batch.
"""

import argparse
import math
import os

import torch
from torch import distributed, nn

from joulemark.optimize import BatchSizeOptimizer, Callbacks, PowerLimitOptimizer

DEVICE = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"


def spirals(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Points on three arms, and which arm each is on."""
    arm, radius = torch.randint(3, (count,)), 0.2 + torch.rand(count)
    angle = 2 * math.pi * arm / 3 + 3 * radius + 0.15 * torch.randn(count)
    points = torch.stack([radius * angle.cos(), radius * angle.sin()], 1)
    return points.to(DEVICE), arm.to(DEVICE)


def train(run: BatchSizeOptimizer) -> None:
    model: nn.Module = nn.Sequential(
        nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)
    ).to(DEVICE)
    ranks = distributed.get_world_size() if distributed.is_initialized() else 1
    if ranks > 1:
        model = nn.parallel.DistributedDataParallel(model)
    descent = torch.optim.Adam(model.parameters(), 3e-3)
    (points, arms), (test_points, test_arms) = spirals(2048 // ranks), spirals(1024)

    tuner = PowerLimitOptimizer(
        cache="limits.json", workload=f"spirals {run.batch_size}", quiet=True
    )
    with Callbacks(run, *([] if DEVICE == "cpu" else [tuner])) as callbacks:
        while not callbacks.should_stop:
            batches = torch.randperm(len(arms)).split(max(run.batch_size // ranks, 1))
            for batch in callbacks.steps(batches):
                descent.zero_grad()
                nn.functional.cross_entropy(model(points[batch]), arms[batch]).backward()
                descent.step()
            with torch.no_grad():
                callbacks.on_evaluate(
                    (model(test_points).argmax(1) == test_arms).float().mean().item()
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", default="joulemark.db")
    parser.add_argument("--runs", type=int, default=12)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if DEVICE != "cpu":
        torch.cuda.set_device(DEVICE)
    if "WORLD_SIZE" in os.environ:
        distributed.init_process_group()
    for _ in range(arguments.runs):
        for run in BatchSizeOptimizer.until_reached(
            "spirals",
            sizes=[2, 4, 8, 16, 32, 64, 128, 256, 512],
            default=2,
            target=0.97,
            max_epochs=60,
            max_watts=100 if DEVICE == "cpu" else None,
            store=arguments.store,
        ):
            train(run)
            if os.environ.get("RANK", "0") == "0":
                figures = f"cost {run.cost:7.1f}, stopped for {run.reason}"
                print(f"batch size {run.batch_size:3}: {figures}", flush=True)
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()

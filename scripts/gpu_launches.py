"""A load of check-gpu: two functions launch unequal work, a third waits, and graphs are captured.

usage: gpu_launches.py DEVICE WIDTH STEPS

It prints the seconds that the steps took.
"""

import sys
import time

import torch

KERNELS = 300


def multiply(matrix: torch.Tensor) -> None:
    """With pauses, so that launching takes some tens of milliseconds and the queue never fills."""
    for _ in range(KERNELS):
        matrix @ matrix
        pause_until = time.perf_counter() + 5e-5
        while time.perf_counter() < pause_until:
            pass


def wide(matrix: torch.Tensor) -> None:
    multiply(matrix)


def narrow(matrix: torch.Tensor) -> None:
    side = 3 * len(matrix) // 4
    multiply(matrix[:side, :side])


def wait(matrix: torch.Tensor) -> None:
    matrix.sum().item()


def capture(matrix: torch.Tensor) -> None:
    """It raises if a beacon spoils the capture."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(KERNELS):
            matrix + 1
    graph.replay()


def main(device: str, width: int, steps: int) -> None:
    matrix = torch.randn(width, width, device=device)
    wait(matrix @ matrix)
    start = time.perf_counter()
    for _ in range(steps):
        wide(matrix)
        narrow(matrix)
        wait(matrix)
    print(time.perf_counter() - start)
    for _ in range(10 if matrix.is_cuda else 0):
        capture(matrix)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))

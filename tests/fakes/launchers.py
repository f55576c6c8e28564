"""A training loop that runs ahead of the fake GPU, as PyTorch does. It prints each function's true
joules on the GPU.

usage: launchers.py SECONDS MANNER
"""

import collections
import ctypes
import json
import random
import sys
import time

ctypes.CDLL("libc10_cuda.so")
cuda = ctypes.CDLL("libcuda.so.1")
cuda.fakeLaunch.argtypes = [ctypes.c_double] * 2
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)

truth = collections.Counter()
chance = random.Random(1)


def launch(name, host_seconds, gpu_seconds, watts):
    """Uneven kernels, one for each 0.2 ms of the host's time."""
    count = max(1, round(host_seconds / 2e-4))
    for _ in range(count):
        end = time.perf_counter() + host_seconds / count
        while time.perf_counter() < end:
            pass
        seconds = chance.expovariate(count / gpu_seconds)
        cuda.fakeLaunch(seconds, watts)
        truth[name] += seconds * watts


def forward(host, gpu):
    launch("forward", 0.025 * host, 0.06 * gpu, 280)


def backward(host, gpu):
    launch("backward", 0.04 * host, 0.12 * gpu, 240)


def update(host, gpu):
    launch("update", 0.02 * host, 0.03 * gpu, 150)


def read_loss(locks):
    cuda.fakeWait(locks)


def read_batch():
    time.sleep(chance.uniform(0.02, 0.06))


def train(seconds, manner):
    host, gpu = {"brief": (0.004, 1), "host-bound": (1, 0.1), "quick": (0.25, 0.5)}.get(
        manner, (1, 1)
    )
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        read_batch()
        for phase in (forward, backward, update):
            phase(host, gpu * chance.uniform(0.7, 1.3))
        if manner != "never-waits":
            read_loss(manner == "locks")
    read_loss(False)


if __name__ == "__main__":
    time.sleep(0.3)
    train(float(sys.argv[1]), sys.argv[2])
    print(json.dumps(truth))

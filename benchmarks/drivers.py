"""What joulemark costs and reads on awkward drivers: calls that spin, and reads that do harm.

Run it in an environment that has joulemark, nvidia-nvml-dev and PyTorch.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import cpu_seconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from fakes.gpus import Gpu, gpu_environment

Environment = dict[str, str]

SECONDS = 30
# Each of these says when it has started, and then idles until its input ends.
WAIT = "print(flush=True); import sys; sys.stdin.read()"
METER = f"import joulemark; meter = joulemark.Meter(); meter.start(); {WAIT}"
# The part of EnergyCallback that measures. With an argument, it is left out.
RANK = f"""
import os, sys, time, torch
from joulemark._training.ledger import Ledger
from joulemark.torch._work import Work
store, rank = "file://" + os.path.abspath("store"), int(os.environ["RANK"])
torch.distributed.init_process_group("gloo", store, rank=rank, world_size=8)
ledger = sys.argv[1:] or Ledger(None, Work(None, None, None).amounts, 0, {{}})
{WAIT}
"""
COUNTER = """
import ctypes, time
nvml, device, count = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_ulonglong()
nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(count))
print(time.monotonic(), count.value / 1e3)
"""


def core_taken(command: list[str], ranks: int, gpu: Gpu) -> float:
    """By all ranks together, with eight such GPUs."""
    environment = os.environ | gpu_environment([gpu] * 8) | {"GLOO_SOCKET_IFNAME": "lo"}
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    command,
                    cwd=folder,
                    env=environment | {"RANK": str(rank), "LOCAL_WORLD_SIZE": str(ranks)},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
            )
            for rank in range(ranks)
        ]
        for process in processes:
            if not (process.stdout and process.stdout.readline()):
                sys.exit(f"{command} failed")
        time.sleep(3)
        before = sum(cpu_seconds(process.pid) for process in processes)
        time.sleep(SECONDS)
        return (sum(cpu_seconds(process.pid) for process in processes) - before) / SECONDS


def counter_now(environment: Environment) -> list[float]:
    said = subprocess.check_output([sys.executable, "-c", COUNTER], env=environment)
    return [*map(float, said.split())]


def harm_done() -> None:
    with tempfile.NamedTemporaryFile() as reads:
        gpu = Gpu(watts=400, most_watts=450, noise=1, reads=reads.name, read_loss=0.01)
        environment = os.environ | gpu_environment([gpu])
        print("A steady 400 W, where each read costs the counter 10 ms:")
        for seconds in (5, SECONDS):
            start, first = counter_now(environment)
            command = ["joulemark", "run", "--devices", "gpu", "--json", "-", "sleep", str(seconds)]
            said = subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL)
            end, last = counter_now(environment)
            result = json.loads(said)
            print(
                f"  a run of {seconds} s reads {result['joules'] / result['seconds']:.1f} W, and "
                f"another program loses {1 - (last - first) / (end - start) / 400:.1%}"
            )


def main() -> None:
    harm_done()
    jobs = {
        "run": (["joulemark", "run", "--", sys.executable, "-c", WAIT], 1),
        "8 ranks of the trainer callback": ([sys.executable, "-c", RANK], 8),
        "8 ranks, each with a Meter of all GPUs": ([sys.executable, "-c", METER], 8),
    }
    drivers = {
        "free calls": Gpu(),
        "3 ms for the counter": Gpu(counter_cpu=0.003),
        "3 ms for every call": Gpu(call_cpu=0.003),
    }
    idle = core_taken([sys.executable, "-c", RANK, "unmeasured"], 8, Gpu())
    print(f"Of a core, with 8 GPUs, where the callback's ranks take {idle:.1%} without it:")
    for job, (command, ranks) in jobs.items():
        taken = (
            f"{core_taken(command, ranks, gpu):.1%} with {name}" for name, gpu in drivers.items()
        )
        print(f"  {job}: {', '.join(taken)}", flush=True)


if __name__ == "__main__":
    main()

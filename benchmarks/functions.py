"""How right and how cheap `--functions` is. See docs/functions.md.

usage: python benchmarks/functions.py accuracy|slowdown|hour
"""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from fakes.gpus import Gpu, gpu_environment  # noqa: E402
from fakes.stack_runs import write_recording  # noqa: E402
from harness import EXECUTABLE  # noqa: E402

LAUNCHERS = TESTS / "fakes/launchers.py"

# It times itself, so that neither start-up nor the report counts.
WORK = """
import sys, time
def work(depth):
    return work(depth - 1) if depth else sum(i * i for i in range(20_000))
start = time.perf_counter()
for _ in range(2000):
    work(int(sys.argv[1]))
print(time.perf_counter() - start)
"""


def accuracy(folder: Path) -> None:
    load, result = folder / "load", folder / "result.json"
    subprocess.run(["cc", "-O2", TESTS / "fakes/spenders.c", "-o", folder / "c"], check=True)
    python = [sys.executable, TESTS / "fakes/spenders.py", load, "15", "1"]
    programs = {
        **{
            f"Python, {manner}, {order}": [*python, manner, order]
            for manner in ("sleep", "spin")
            for order in ("shuffled", "fixed")
        },
        **{
            f"Ahead of the GPU, {manner}": [sys.executable, LAUNCHERS, "15", manner]
            for manner in ("plain", "locks", "never-waits")
        },
        **{f"C, {manner}": [folder / "c", load, "15", manner] for manner in ("sleep", "spin")},
    }
    print("| Program | Function | Off by | Stated error |\n|---|---|--:|--:|")
    for title, program in programs.items():
        load.write_bytes(b"")
        fakes = gpu_environment([Gpu(watts=50, load=str(load), noise=2)])
        run = [EXECUTABLE, "run", "--functions", "--devices", "gpu", "--json", result, "--"]
        done = subprocess.run(
            [*run, *program], env=os.environ | fakes, capture_output=True, check=True
        )
        found = {entry["name"]: entry for entry in json.loads(result.read_text())["functions"]}
        for name, truth in json.loads(done.stdout).items():
            off, error = found[name]["joules"] / truth - 1, found[name]["error_joules"] / truth
            print(f"| {title} | {name} | {off:+.1%} | {error:.1%} |", flush=True)


def slowdown(folder: Path) -> None:
    (folder / "load").touch()
    fakes = gpu_environment([Gpu(load=str(folder / "load"))])
    variables = os.environ | fakes | {"PYTHONPATH": str(LAUNCHERS.parent)}

    def seconds(code: str, depth: int, *options: str) -> float:
        command = [EXECUTABLE, "run", *options, "--", sys.executable, "-c", code, str(depth)]
        return float(subprocess.run(command, env=variables, capture_output=True, check=True).stdout)

    queued = "from launchers import cuda; cuda.fakeLaunch(0.3, 200)" + WORK.replace(
        "    work(int", "    cuda.fakeLaunch(0.002, 200); work(int"
    )
    cases = {"3 frames": (WORK, 3), "60 frames": (WORK, 60), "With beacons": (queued, 3)}
    for title, case in cases.items():
        ratios = [seconds(*case, "--functions") / seconds(*case) for _ in range(25)]
        spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
        print(f"{title}: {statistics.median(ratios):.3f} times as long ({spread})")


def hour(folder: Path) -> None:
    chance = random.Random(1)
    stacks = [["main"]]
    for number in range(20_000):
        stacks.append([*chance.choice(stacks[-2000:])[:40], f"f{number % 5000}"])
    watts = [chance.uniform(60, 300) for _ in stacks]
    for minutes in (15, 60):
        # Each sample has another stack, and a few stacks have most of them.
        picks = (int(len(stacks) * chance.random() ** 6) for _ in range(minutes * 6000))
        write_recording(folder / str(minutes), [(0.01, stacks[n], watts[n]) for n in picks])
        start = time.perf_counter()
        report = [EXECUTABLE, "report", folder / str(minutes), "--json", folder / "result.json"]
        subprocess.run(report, stdout=subprocess.DEVNULL, check=True)
        took = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        count = len(json.loads((folder / "result.json").read_text())["functions"])
        print(f"{minutes} minutes, {count} functions: {took:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, slowdown, hour)}
    if len(sys.argv) != 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        parts[sys.argv[1]](Path(work))

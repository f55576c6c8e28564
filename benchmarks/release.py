"""release.py OLD NEW: start-up, memory, sampling and region cost of two installed copies.

Each is the folder of a virtual environment. They take turns, or sample a fake GPU side by side.
Each figure is a median. It takes three minutes, and prints the figures of docs/performance.md.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import cpu_seconds, proportional_bytes, resident_bytes

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from fakes.gpus import gpu_environment, square_wave  # noqa: E402

PLAIN = {name: os.environ[name] for name in ("PATH", "HOME")}
WITH_GPU = PLAIN | gpu_environment([square_wave()])
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
Figures = dict[str, float]


def contender(copy: Path, task: str) -> list[str | Path]:
    return [copy / "bin/python", HERE / "contenders.py", "Joulemark", task]


def seconds_of(copy: Path, task: str) -> float:
    return float(subprocess.check_output(contender(copy, task), env=WITH_GPU))


def wrap(copy: Path) -> Figures:
    before = time.perf_counter()
    subprocess.run([copy / "bin/joulemark", "run", "true"], env=PLAIN, check=True, **QUIET)
    return {"`run true`, ms": (time.perf_counter() - before) * 1e3}


def start(copy: Path) -> Figures:
    return {"Import and start, ms": seconds_of(copy, "start") * 1e3}


def marks(copy: Path) -> Figures:
    return {
        "`region`, µs": seconds_of(copy, "region") * 1e6,
        "`begin` and `end`, µs": seconds_of(copy, "window") * 1e6,
    }


def sampling(copy: Path) -> Figures:
    commands = {
        "`run`": [copy / "bin/joulemark", "run", "cat"],
        "A `Meter`": contender(copy, "sample"),
    }
    running = {
        name: subprocess.Popen(command, env=WITH_GPU, stdin=subprocess.PIPE, **QUIET)
        for name, command in commands.items()
    }
    time.sleep(3)
    before, seconds = {name: cpu_seconds(one.pid) for name, one in running.items()}, 8
    time.sleep(seconds)
    figures = {}
    for name, one in running.items():
        figures[f"{name}, % of a core"] = (cpu_seconds(one.pid) - before[name]) / seconds * 100
        figures[f"{name}, MB resident"] = resident_bytes(one.pid, alone=True) / 1e6
        figures[f"{name} with its children, MB"] = proportional_bytes(one.pid) / 1e6
    for one in running.values():
        one.communicate()
    return figures


ROUNDS: dict[Callable[[Path], Figures], int] = {wrap: 400, start: 40, marks: 7, sampling: 9}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", type=Path, nargs=2)
    parser.add_argument("--only", choices=[part.__name__ for part in ROUNDS])
    arguments = parser.parse_args()
    print("| | Old | New | Ratio |\n|---|--:|--:|--:|")
    for part, rounds in ROUNDS.items():
        if arguments.only not in (None, part.__name__):
            continue
        found: tuple[list[Figures], list[Figures]] = ([], [])
        with ThreadPoolExecutor(2 if part is sampling else 1) as pool:
            for number in range(rounds):
                sides = (number % 2, 1 - number % 2)
                results = pool.map(part, [arguments.copies[side] for side in sides])
                for side, figures in zip(sides, list(results), strict=True):
                    found[side].append(figures)
        for name in found[0][0]:
            old, new = (statistics.median(one[name] for one in side) for side in found)
            print(f"| {name} | {old:.3g} | {new:.3g} | {new / old:.2f} |", flush=True)


if __name__ == "__main__":
    main()

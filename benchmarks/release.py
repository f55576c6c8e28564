"""release.py OLD NEW: start-up, memory, sampling and region cost of two installed copies.

Each is the folder of a virtual environment. They take turns, or sample a fake GPU side by side.
Each figure is a median, and each ratio has its 95% interval. It takes eight minutes, and prints the
figures of docs/performance.md.
"""

import argparse
import contextlib
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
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


@contextlib.contextmanager
def recorders(copy: Path, settling: float) -> Iterator[dict[str, int]]:
    """Their process ids, after that many seconds."""
    commands = {
        "`run`": [copy / "bin/joulemark", "run", "cat"],
        "A `Meter`": contender(copy, "sample"),
    }
    running = {}
    for name, command in commands.items():
        # Of two that wake together, the second finds the caches warm. So none may keep step.
        time.sleep(random.uniform(0, 0.2))
        running[name] = subprocess.Popen(command, env=WITH_GPU, stdin=subprocess.PIPE, **QUIET)
    time.sleep(settling)
    yield {name: one.pid for name, one in running.items()}
    for one in running.values():
        one.communicate()


def sampling(copy: Path) -> Figures:
    """Long after the start, and for a whole round of all that is done regularly."""
    with recorders(copy, 8) as running:
        before, seconds = {name: cpu_seconds(one) for name, one in running.items()}, 10
        time.sleep(seconds)
        return {
            f"{name}, % of a core": (cpu_seconds(one) - before[name]) / seconds * 100
            for name, one in running.items()
        }


def memory(copy: Path) -> Figures:
    with recorders(copy, 3) as running:
        figures = {
            f"{name}, MB resident": resident_bytes(one, alone=True) / 1e6
            for name, one in running.items()
        }
        return figures | {"`run` with its children, MB": proportional_bytes(running["`run`"]) / 1e6}


# For each, its rounds and how many run at once.
PARTS: dict[Callable[[Path], Figures], tuple[int, int]] = {
    wrap: (600, 1),
    start: (100, 1),
    marks: (15, 1),
    sampling: (48, 6),
    memory: (7, 2),
}


def row(name: str, old: list[float], new: list[float]) -> str:
    """The ratio is the median of the rounds' own, so that a drift of the machine cancels."""
    ratios = [ours / theirs for theirs, ours in zip(old, new, strict=True)]
    again = [statistics.median(random.choices(ratios, k=len(ratios))) for _ in range(1000)]
    low, *_, high = statistics.quantiles(again, n=40)
    return (
        f"| {name} | {statistics.median(old):.3g} | {statistics.median(new):.3g} "
        f"| {statistics.median(ratios):.2f} ({low:.2f} to {high:.2f}) |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", type=Path, nargs=2)
    parser.add_argument("--only", choices=[part.__name__ for part in PARTS])
    arguments = parser.parse_args()
    print("| | Old | New | Ratio |\n|---|--:|--:|--:|")
    for part, (rounds, at_once) in PARTS.items():
        if arguments.only not in (None, part.__name__):
            continue
        sides = [side for number in range(rounds) for side in (number % 2, 1 - number % 2)]
        found: tuple[list[Figures], list[Figures]] = ([], [])
        with ThreadPoolExecutor(at_once) as pool:
            results = pool.map(part, [arguments.copies[side] for side in sides])
            for side, figures in zip(sides, results, strict=True):
                found[side].append(figures)
        for name in found[0][0]:
            print(row(name, *([one[name] for one in side] for side in found)), flush=True)


if __name__ == "__main__":
    main()

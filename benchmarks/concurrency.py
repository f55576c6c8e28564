"""How the analysis grows with calls that are open at once.

Run it as: scripts/with-fakes --gpus 1 python benchmarks/concurrency.py
"""

import asyncio
import random
import subprocess
import sys
import tempfile

import joulemark as jm
from measuring import time_and_memory

NAMES = [f"name {number}" for number in range(20)]


async def serve(calls: int, tasks: int) -> None:
    chance = random.Random(0)

    async def task() -> None:
        for _ in range(calls // tasks):
            with jm.region(chance.choice(NAMES)):
                for _ in range(chance.randint(1, 2)):
                    await asyncio.sleep(0)

    await asyncio.gather(*(task() for _ in range(tasks)))


def report_on(calls: int, tasks: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as work:
        program = [sys.executable, __file__, str(calls), str(tasks)]
        subprocess.run(["joulemark", "run", "-o", work, *program], check=True, capture_output=True)
        seconds, memory = min(time_and_memory("joulemark", "report", work) for _ in range(3))
    print(f"{calls:9,} calls, {tasks:5,} open: {seconds:5.2f} s, {memory / 1e6:3.0f} MB")
    return seconds, memory


def main() -> None:
    few, many = report_on(100_000, 1000), report_on(1_000_000, 1000)
    others = {tasks: report_on(1_000_000, tasks)[0] for tasks in (1, 3, 10)}
    print(
        f"Ten times the calls: {many[0] / few[0]:.1f}x the time, {many[1] / few[1]:.1f}x the memory"
    )
    print(f"1,000 open against one after another: {many[0] / others[1]:.1f}x the time")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        asyncio.run(serve(*map(int, sys.argv[1:])))
    else:
        main()

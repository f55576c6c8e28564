"""A load of check-gpu: work that runs alone, and then as the only marked part of a busy loop.

usage: gpu_loop.py SECONDS REGIONS.csv
"""

import random
import sys
import time
from pathlib import Path

from gpu_load import Kernel


def main(length: str, output: str) -> None:
    kernel, rows, draw = Kernel(), ["name,start,end"], random.Random(1).uniform

    def marked(name: str, seconds: float) -> None:
        start = time.time()
        kernel.run_for(seconds)
        rows.append(f"{name},{start:.6f},{time.time():.6f}")

    time.sleep(1)
    marked("alone", float(length) / 2)
    end = time.monotonic() + float(length)
    while time.monotonic() < end:
        marked("in a loop", draw(0.03, 0.08))
        kernel.run_for(draw(0.02, 0.06))
        time.sleep(draw(0.01, 0.03))
    time.sleep(1.5)
    Path(output).write_text("\n".join(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])

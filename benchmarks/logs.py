"""Reading a large nvidia-smi log beside pandas.read_csv, and plotting a day-long recording.

Run it after building the release preset with -DJOULEMARK_TESTS=ON, in an environment that has
joulemark with its plot extra.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build/release/bin"
HEADER = (
    "timestamp, index, utilization.gpu [%], temperature.gpu, clocks.current.sm [MHz], "
    "memory.used [MiB], power.draw [W]\n"
)
READ_CSV = (
    "import sys, time, pandas; start = time.perf_counter(); pandas.read_csv(sys.argv[1]); "
    "print(time.perf_counter() - start)"
)


def write_log(path: Path, size: float, *, units: bool) -> None:
    """8 GPUs, ten times a second."""
    chance = random.Random(1)
    shape = "{} %, {}, {} MHz, {} MiB, {:.2f} W\n" if units else "{}, {}, {}, {}, {:.2f}\n"
    readings = [
        shape.format(*map(chance.randrange, (101, 90, 1980, 81000)), chance.uniform(60, 700))
        for _ in range(100_003)
    ]
    moment = datetime(2024, 1, 1)
    with path.open("w") as log:
        log.write(HEADER)
        while log.tell() < size:
            second = f"{moment:%Y/%m/%d %H:%M:%S}"
            rows = enumerate(chance.choices(readings, k=80))
            log.write("".join(f"{second}.{n // 8}0{n % 8}, {n % 8}, {row}" for n, row in rows))
            moment += timedelta(seconds=1)


def cost(*command: str | Path) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output."""
    start = time.perf_counter()
    # A fresh shell starts it, because a child's peak memory begins at its parent's.
    script = '"$@" & wait $! || exit; exec python3 -ISc "$0"'
    peak = "import resource; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    done = subprocess.run(["sh", "-c", script, peak, *command], check=True, capture_output=True)
    *output, kibibytes = done.stdout.decode().splitlines()
    return time.perf_counter() - start, int(kibibytes) * 1024 / 1e6, "\n".join(output)


def reading(gigabytes: float) -> None:
    for size, units in ((gigabytes / 10, False), (gigabytes, False), (gigabytes, True)):
        write_log(log := Path("log.csv"), size * 1e9, units=units)
        ours, our_memory, _ = cost(BUILD / "joulemark", "report", log)
        _, their_memory, theirs = cost(sys.executable, "-c", READ_CSV, log)
        print(
            f"{size:g} GB {'with' if units else 'without'} units: joulemark {ours:.1f} s, "
            f"{our_memory:.0f} MB; pandas {float(theirs):.1f} s, {their_memory:.0f} MB; "
            f"{float(theirs) / ours:.2f} times as fast"
        )


def plotting() -> None:
    for marks in (10_000, 10_000_000):
        subprocess.run(
            [BUILD / "make_recording", f"r{marks}", "24", str(marks)],
            check=True,
            capture_output=True,
        )
        report, _, _ = cost(BUILD / "joulemark", "report", f"r{marks}")
        plot, memory, _ = cost(BUILD / "joulemark", "plot", f"r{marks}", "-o", "day.png")
        print(
            f"A day of 8 GPUs, {marks:,} marks: plot {plot:.1f} s, {memory:.0f} MB; "
            f"report {report:.1f} s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--only", choices=["reading", "plotting"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        if arguments.only in (None, "reading"):
            reading(arguments.gigabytes)
        if arguments.only in (None, "plotting"):
            plotting()


if __name__ == "__main__":
    main()

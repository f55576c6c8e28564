"""What several benchmarks need."""

import os
import subprocess
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build/release/bin"


def made_recording(folder: str, hours: float, marks: float, nodes: int = 1) -> dict[str, float]:
    """Returns the true joules of each phase."""
    make = [BUILD / "make_recording", folder, str(hours), str(marks), str(nodes)]
    lines = subprocess.run(make, check=True, capture_output=True, text=True).stdout.splitlines()
    return {name: float(joules) for name, joules in map(str.split, lines)}


def time_and_memory(*command: str | Path) -> tuple[float, int]:
    """Its seconds, and its peak of resident bytes, which is never below that of this process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024

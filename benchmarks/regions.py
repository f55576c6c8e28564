"""What regions cost beside Zeus's windows, and how analysis grows with a recording.

Run it in an environment that has joulemark and nvidia-nvml-dev, after:
    cmake --preset release -DJOULEMARK_TESTS=ON && cmake --build --preset release
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import BUILD, made_recording, time_and_memory

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from fakes.gpus import gpu_environment, square_wave  # noqa: E402

# Each prints the seconds to import and start, and the seconds for one pass.
TEMPLATE = """
from time import perf_counter
start = perf_counter()
{start}
started = perf_counter() - start
def passes():
    start = perf_counter()
    for _ in range(20_000):
        {one}
    return (perf_counter() - start) / 20_000
print(started, sorted(passes() for _ in range(7))[3])
"""
OURS = "import joulemark as jm; meter = jm.Meter(); meter.start()"
ZEUS = "from zeus.monitor import ZeusMonitor; zeus = ZeusMonitor([0], cpu_indices=[])"


def timed(python: str, start: str, one: str) -> tuple[float, float]:
    command = [
        "unshare",
        "--map-root-user",
        "--net",
        python,
        "-c",
        TEMPLATE.format(start=start, one=one),
    ]
    environment = os.environ | gpu_environment([square_wave()])
    outputs = [
        subprocess.run(command, env=environment, check=True, capture_output=True).stdout
        for _ in range(5)
    ]
    starts, passes = zip(*(map(float, out.split()[-2:]) for out in outputs), strict=True)
    return statistics.median(starts), statistics.median(passes)


def beside_zeus(zeus_python: str) -> None:
    start, region = timed(sys.executable, OURS, "with jm.region('step'): pass")
    _, window = timed(sys.executable, OURS, "meter.begin('step'); meter.end('step')")
    zeus_start, zeus_window = timed(
        zeus_python, ZEUS, "zeus.begin_window('step', False); zeus.end_window('step', False)"
    )
    for name, ours, theirs, unit, scale in (
        ("import and start", start, zeus_start, "ms", 1e3),
        ("region", region, zeus_window, "us", 1e6),
        ("begin and end", window, zeus_window, "us", 1e6),
    ):
        print(
            f"{name:<17} joulemark {ours * scale:6.2f} {unit}   "
            f"Zeus {theirs * scale:7.2f} {unit}   ratio {theirs / ours:.1f}"
        )


def analysis(part: float) -> None:
    with tempfile.TemporaryDirectory() as work:
        truth = made_recording(f"{work}/r", 24 * part, 1e7 * part)
        seconds, memory = time_and_memory(
            BUILD / "joulemark", "report", f"{work}/r", "--json", f"{work}/j"
        )
        regions = json.loads(Path(f"{work}/j").read_text())["regions"]
    worst = max(abs(region["joules"] / truth[region["name"]] - 1) for region in regions)
    print(
        f"{24 * part:g} h of 8 GPUs, {1e7 * part:,.0f} marks: {seconds:.1f} s, "
        f"{memory / 1e6:.0f} MB, worst region off by {worst:.2%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zeus-python", default=sys.executable, help="one that has zeus==0.16.0")
    parser.add_argument("--only", choices=["python", "c++", "analysis"])
    arguments = parser.parse_args()
    if arguments.only in (None, "python"):
        beside_zeus(arguments.zeus_python)
    if arguments.only in (None, "c++"):
        subprocess.run([BUILD / "region_cost"], check=True, stderr=subprocess.DEVNULL)
    if arguments.only in (None, "analysis"):
        analysis(0.1)
        analysis(1)


if __name__ == "__main__":
    main()

"""What regions cost in C++, and how analysis grows with a recording.

Run it after:
    cmake --preset release -DJOULEMARK_TESTS=ON && cmake --build --preset release
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from measuring import BUILD, made_recording, time_and_memory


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
    parser.add_argument("--only", choices=["c++", "analysis"])
    arguments = parser.parse_args()
    if arguments.only in (None, "c++"):
        subprocess.run([BUILD / "region_cost"], check=True, stderr=subprocess.DEVNULL)
    if arguments.only in (None, "analysis"):
        analysis(0.1)
        analysis(1)


if __name__ == "__main__":
    main()

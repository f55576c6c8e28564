"""How the time and memory of `report` grow with a job's nodes: 8 GPUs each, for ten minutes.

Run it after:
    cmake --preset release -DJOULEMARK_TESTS=ON && cmake --build --preset release
"""

import argparse
import json
import tempfile
from pathlib import Path

from measuring import BUILD, made_recording, time_and_memory


def merge(nodes: int, marks: int) -> float:
    """Returns the seconds for each node."""
    with tempfile.TemporaryDirectory() as work:
        truth = sum(made_recording(f"{work}/r", 1 / 6, marks, nodes).values())
        size = sum(path.stat().st_size for path in Path(work).rglob("*"))
        seconds, memory = time_and_memory(
            BUILD / "joulemark", "report", f"{work}/r", "--json", f"{work}/j"
        )
        result = json.loads(Path(f"{work}/j").read_text())
    print(
        f"{nodes:5} nodes, {size / 1e6:4.0f} MB: {seconds:5.1f} s, {memory / 1e6:.0f} MB resident, "
        f"total off by {result['joules'] / truth - 1:+.3%}"
    )
    return seconds / nodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--marks", type=int, default=0, help="on each node")
    arguments = parser.parse_args()
    few, _, many = (merge(max(arguments.nodes // part, 1), arguments.marks) for part in (10, 3, 1))
    print(f"With ten times the nodes, each takes {many / few:.2f} times as long.")


if __name__ == "__main__":
    main()

"""The planner beside lowtime, and how its time grows with the pipeline.

Run it in an environment that has joulemark and lowtime==0.3.0.
"""

import collections
import csv
import itertools
import json
import subprocess
import tempfile
import time
from pathlib import Path

import networkx
from lowtime.cost_model import ExponentialModel
from lowtime.graph_utils import add_sink_node, add_source_node
from lowtime.operation import CandidateExecutionOptions, ExecutionOption, Operation, OperationSpec
from lowtime.solver import PhillipsDessouky

PROFILE = Path(__file__).resolve().parents[2] / "shared/data/pipeline/gpt3-a100.csv"
BLOCKING = 83.64
ROWS = list(csv.DictReader(PROFILE.read_text().splitlines()))


def ours(stages: int, microbatches: int) -> tuple[float, dict]:
    """The whole command's seconds, and its plan. Past the profile's eight, stages repeat."""
    with tempfile.NamedTemporaryFile("w") as file:
        table = csv.DictWriter(file, list(ROWS[0]))
        table.writeheader()
        for stage, row in itertools.product(range(stages), ROWS):
            if int(row["stage"]) == stage % 8:
                # No two stages are exactly alike, which would be easier.
                table.writerow(
                    row | {"stage": stage, "time": float(row["time"]) * (1 + stage // 8 / 997)}
                )
        file.flush()
        options = [
            "--microbatches",
            str(microbatches),
            "--blocking-watts",
            str(BLOCKING),
            "--json",
            "-",
        ]
        start = time.perf_counter()
        done = subprocess.run(
            ["joulemark", "plan", file.name, *options], check=True, capture_output=True
        )
        return time.perf_counter() - start, json.loads(done.stdout)["plan"]


def lowtime_seconds(operations: list[dict]) -> float:
    """For its frontier in steps of 1 ms, without its imports and the fitting of its models."""
    options = collections.defaultdict(list)
    for row in ROWS:
        seconds = float(row["time"])
        cost = float(row["energy"]) - BLOCKING * seconds
        options[int(row["stage"]), row["instruction"]].append(
            ExecutionOption(seconds, 1e-3, cost, int(row["frequency"]))
        )
    candidates = {part: CandidateExecutionOptions(choices) for part, choices in options.items()}
    specs = {part: OperationSpec(ways, ExponentialModel(ways)) for part, ways in candidates.items()}
    keys = [(op["stage"], op["instruction"], op["microbatch"]) for op in operations]
    nodes = {key: number for number, key in enumerate(keys, 2)}
    graph = networkx.DiGraph()
    for (stage, kind, microbatch), number in nodes.items():
        graph.add_node(number, op=Operation(specs[stage, kind]))
        if source := nodes.get((stage + (-1 if kind == "forward" else 1), kind, microbatch)):
            graph.add_edge(source, number)
    graph.add_edges_from(
        (nodes[first], nodes[second])
        for first, second in itertools.pairwise(keys)
        if first[0] == second[0]
    )
    add_source_node(graph, 0)
    add_sink_node(graph, 1)
    graph.graph.update(source_node=0, sink_node=1)
    start = time.perf_counter()
    collections.deque(PhillipsDessouky(graph).run(), maxlen=0)
    return time.perf_counter() - start


def main() -> None:
    seconds, plan = min((ours(8, 12) for _ in range(5)), key=lambda timed: timed[0])
    theirs = lowtime_seconds(plan["operations"])
    print(
        f"8 x 12: joulemark {seconds:.3f} s, lowtime {theirs:.1f} s, ratio {theirs / seconds:.0f}"
    )
    for stages, microbatches in ((8, 96), (16, 128), (32, 256)):
        seconds, plan = ours(stages, microbatches)
        excess = plan["joules"] / plan["least_joules"] - 1
        print(
            f"{stages} x {microbatches}: {seconds:.2f} s, {excess:.2%} above the bound", flush=True
        )


if __name__ == "__main__":
    main()

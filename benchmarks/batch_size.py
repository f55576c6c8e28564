"""The regret of BatchSizeOptimizer.until_reached on Zeus's traces, beside Zeus's own."""

import argparse
import contextlib
import io
import random
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

from joulemark._training.spending import Spent
from joulemark.optimize import BatchSizeOptimizer

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from fakes.recurring import Job, real_cases  # noqa: E402


class Ledger:
    """Stands in for the sensors. Only a trace's cost is known, so it runs at `max_watts`."""

    def __init__(self, watts: float) -> None:
        self.watts = watts
        self.cost = 0.0

    def begin(self, _devices: object) -> "Ledger":
        self.cost = 0
        return self

    def so_far(self, metric: float | None) -> Spent:
        return Spent(self.cost, self.cost / self.watts, metric, estimated=False)

    def stop(self) -> None: ...


def play(case: dict[str, str], job: Job, seed: int) -> tuple[float, float]:
    """The regret, and the last size's excess cost."""
    runs, ledger = int(case["recurrences"]), Ledger(int(case["max_watts"]))
    chance, total, sizes = random.Random(seed), 0.0, []
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        mock.patch("joulemark.optimize._early_stop.Spending", ledger.begin),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        for _ in range(runs):
            for run in BatchSizeOptimizer.until_reached(
                "job",
                job.epochs,
                int(case["default_batch_size"]),
                target=1,
                max_epochs=job.max_epochs,
                max_watts=ledger.watts,
                expected_runs=runs,
                seed=seed,
                store=f"{folder}/jobs.db",
            ):
                size, epochs = run.batch_size, 0
                needed = chance.choice(job.epochs[size])
                while not run.should_stop:
                    ledger.cost += (job.epoch_cost if size in sizes else job.first_cost)[size]
                    sizes.append(size)
                    epochs += 1
                    run.on_evaluate(float(epochs >= needed))
                total += ledger.cost
    least = min(map(job.expected_cost, job.epochs))
    return total / float(case["oracle_cost"]) - runs, job.expected_cost(sizes[-1]) / least - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()
    rows = []
    for case, job in real_cases(arguments.data):
        with ProcessPoolExecutor() as pool:
            played = pool.map(partial(play, case, job), range(arguments.seeds))
            regrets, finals = zip(*played, strict=True)
        name = f"{case['gpu']}/{case['dataset']}"
        rows.append(
            (name, statistics.mean(regrets), float(case["zeus_regret"]), statistics.mean(finals))
        )
    rows.append(("mean", *(statistics.mean(row[column] for row in rows) for column in (1, 2, 3))))
    print(f"{'case':<18} regret   Zeus  ratio  final size's excess")
    for name, regret, zeus, final in rows:
        print(f"{name:<18} {regret:6.2f} {zeus:6.2f} {regret / zeus:6.2f} {final:7.2%}")


if __name__ == "__main__":
    main()

"""The regret of BatchSizeSearch on Zeus's traces, beside Zeus's own."""

import argparse
import statistics
import sys
from pathlib import Path

from joulemark.optimize import BatchSizeSearch

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from fakes.recurring import real_cases  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()
    rows = []
    for case, job in real_cases(arguments.data):
        runs, watts = int(case["recurrences"]), int(case["max_watts"])
        least = min(map(job.expected_cost, job.epochs))
        regrets, finals = [], []
        for seed in range(arguments.seeds):
            default = int(case["default_batch_size"])
            search = BatchSizeSearch(job.epochs, default, watts, expected_runs=runs, seed=seed)
            total, sizes = job.play(search, runs, seed, watts)
            regrets.append(total / float(case["oracle_cost"]) - runs)
            finals.append(job.expected_cost(sizes[-1]) / least - 1)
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

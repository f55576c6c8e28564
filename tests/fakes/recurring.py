"""Recurring jobs, played back from the traces of Zeus's authors."""

import collections
import csv
import dataclasses
import math
import random
import statistics

from fakes.curves import real_curves


@dataclasses.dataclass
class Job:
    """By size: the cost of an epoch, that of its first ever, and the epochs of recorded runs."""

    epoch_cost: dict
    first_cost: dict
    epochs: dict
    max_epochs: int = 100

    def expected_cost(self, size):
        runs = self.epochs[size]
        reached = sum(epochs <= self.max_epochs for epochs in runs)
        spent = self.epoch_cost[size] * sum(min(epochs, self.max_epochs) for epochs in runs)
        return spent / reached if reached else math.inf

    def play(self, search, recurrences, seed, max_watts=1):
        """Returns the total cost, and the size of each attempt."""
        chance, total, sizes = random.Random(seed), 0, []
        while recurrences:
            trial = search.ask()
            size = trial.batch_size
            needed, each = chance.choice(self.epochs[size]), self.epoch_cost[size]
            cost, epochs = (each if size in sizes else self.first_cost[size]), 1
            while epochs < min(needed, self.max_epochs) and cost + each <= trial.max_cost:
                cost, epochs = cost + each, epochs + 1
            # Only the cost is known, so it is told as a run at `max_watts`.
            search.tell(trial, cost, cost / max_watts, epochs, reached=epochs >= needed)
            total += cost
            recurrences -= epochs >= needed
            sizes.append(size)
        return total, sizes


def real_cases(data):
    """Pairs of a row of cases.csv and its Job."""

    def rows(name):
        return list(csv.DictReader((data / "batch-size" / name).read_text().splitlines()))

    curves, runs = real_curves(data), collections.defaultdict(list)
    for row in rows("epochs.csv"):
        key = row["dataset"], row["network"], row["optimizer"], int(row["batch_size"])
        epochs = float(row["target_epoch"] or "nan")
        runs[key, float(row["target_metric"])].append(math.inf if math.isnan(epochs) else epochs)
    for case in rows("cases.csv"):
        job = Job({}, {}, {}, int(case["max_epochs"]))
        for (gpu, *names, size), curve in curves.items():
            recorded = runs[(*names, size), float(case["target_metric"])]
            if recorded and [gpu, *names] == [
                case[key] for key in ("gpu", "dataset", "network", "optimizer")
            ]:
                costs = [
                    time * (watts + int(case["max_watts"])) / 2 for time, watts in curve.values()
                ]
                job.epoch_cost[size], job.first_cost[size] = min(costs), statistics.mean(costs)
                job.epochs[size] = recorded
        yield case, job

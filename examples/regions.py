"""Energy by region, step and sample, for a loop that waits for its data.

Run it as it is, or on fake hardware: scripts/with-fakes python examples/regions.py
"""

import time
from collections.abc import Iterator

import joulemark as jm


def batches() -> Iterator[list[int]]:
    for index in range(20):
        time.sleep(0.02 * (index % 4))
        yield list(range(64))


def train_on(batch: list[int]) -> int:
    return sum(sample * weight for sample in batch for weight in range(20_000))


with jm.measure("train") as train:
    for batch in jm.steps(batches(), work=lambda batch: {"samples": len(batch)}):
        train_on(batch)

print(train)
print(jm.report())

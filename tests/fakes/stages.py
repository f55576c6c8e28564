"""A pipeline's stages on fake GPUs, whose speed and power follow their clocks."""

import csv
import os
import struct
import time
from pathlib import Path

from fakes.curves import add_limited_gpu, clock_of
from fakes.gpus import boot_time, set_load

BLOCKING = 83.64
HIGHEST, LOWEST = 1410, 855
HEADER = "stage,instruction,frequency,time,energy\n"


def add_clocked_gpus(machine, count, **changes):
    settings = {"watts": BLOCKING, "least_mhz": LOWEST, "clock_delay": 0.005, **changes}
    machine.variables["JOULEMARK_CLOCKS"] = "1-3000"
    return [add_limited_gpu(machine, **settings) for _ in range(count)]


def real_profile(path, stages):
    """The CSV of a pipeline that has only these stages of a real one."""
    with path.open() as file:
        rows = [row for row in csv.reader(file) if row[0] in map(str, stages)]
    return HEADER + "".join(f"{stages.index(int(row[0]))},{','.join(row[1:])}\n" for row in rows)


def made_up_profile(forward_seconds):
    """A stage for each of those times."""
    rows = []
    for stage, size in enumerate(forward_seconds):
        for instruction, factor in (("forward", 1), ("backward", 2)):
            for clock in range(HIGHEST, LOWEST - 1, -15):
                seconds = size * factor * (0.2 + 0.8 * HIGHEST / clock)
                joules = seconds * (110 + 300 * (clock / HIGHEST) ** 3)
                rows.append(f"{stage},{instruction},{clock},{seconds},{joules}\n")
    return HEADER + "".join(rows)


def true_joules(folder, start, end):
    changes = list(struct.iter_unpack("dd", (Path(folder) / "load").read_bytes()))
    return sum(
        watts * max(0, min(until, end) - max(since, start))
        for (since, watts), (until, _) in zip(changes, [*changes[1:], (end, 0)], strict=True)
    )


class StageGpu:
    """Works as profile.csv says, and follows a change of clock within an operation."""

    def __init__(self, folder):
        self.slowdown = lambda clock: 1
        self._folder = folder
        self._load = os.open(Path(folder) / "load", os.O_WRONLY | os.O_APPEND)
        with Path("profile.csv").open() as file:
            self._points = {
                (int(stage), instruction, int(clock)): (float(seconds), float(joules))
                for stage, instruction, clock, seconds, joules in list(csv.reader(file))[1:]
            }

    def work(self, stage, instruction):
        left, moment, drawn = 1, boot_time(), None
        while left > 0:
            clock = clock_of(self._folder) or HIGHEST
            seconds, joules = self._points[stage, instruction, clock]
            if drawn != (drawn := joules / seconds):
                set_load(self._load, drawn)
            seconds *= self.slowdown(clock)
            time.sleep(min(left * seconds, 0.004))
            before, moment = moment, boot_time()
            left -= (moment - before) / seconds
        set_load(self._load, BLOCKING)

"""A fake GPU whose speed and power follow its power limit or clock, and the real curves for it."""

import collections
import csv
import os
import time
from pathlib import Path

from fakes.gpus import Gpu, set_load, uuid_of

# For tests that must run without the recordings: by limit, a step's relative time and its watts.
MADE_UP = {200: (1, 195), 175: (1.01, 170), 150: (1.03, 145), 125: (1.4, 122), 100: (2.2, 99)}
# The same by clock. Within 5% more time, 1230 MHz is cheapest.
MADE_UP_CLOCKS = {
    clock: (0.7 + 0.3 * 1410 / clock, 70 + 120 * (clock / 1410) ** 3)
    for clock in range(1410, 200, -15)
}


def real_curves(data):
    """By GPU, dataset, network, optimizer and batch size. Each has seconds and watts by limit."""
    curves = collections.defaultdict(dict)
    for gpu in ("v100", "a40"):
        with (data / "power-limit" / f"{gpu}.csv").open() as file:
            for row in csv.DictReader(file):
                key = gpu, row["dataset"], row["network"], row["optimizer"], int(row["batch_size"])
                figures = float(row["time_per_epoch"]), float(row["average_power"])
                curves[key][int(row["power_limit"])] = figures
    return dict(curves)


def excess(curve, limit, eta=0.5):
    """The limit's cost over the curve's least."""
    costs = {
        setting: seconds * (eta * watts + (1 - eta) * max(curve))
        for setting, (seconds, watts) in curve.items()
    }
    return costs[limit] / min(costs.values()) - 1


def add_limited_gpu(machine, cap=200, **changes):
    """Its limit has been lowered to `cap`. Returns the folder that holds its state."""
    index = len(machine.gpus)
    folder = machine.folder / f"gpu{index}"
    folder.mkdir()
    (folder / "load").touch()
    (folder / "limit_watts").write_text(str(cap))
    state = {"load": str(folder / "load"), "live": str(folder), "uuid": uuid_of(index)}
    machine.gpus.append(Gpu(**{"watts": 60, "most_watts": 350} | state | changes))
    return folder


def limits_set(folder, name="limit_watts"):
    """Each new value, in order."""
    log = folder / f"{name}.log"
    values = [float(word) for word in log.read_text().split()] if log.exists() else []
    return [value for index, value in enumerate(values) if values[index - 1 : index] != [value]]


def limit_of(folder):
    return float((Path(folder) / "limit_watts").read_text())


def clock_of(folder):
    """0 unless it is locked."""
    path = Path(folder) / "locked_mhz"
    return int(path.read_text()) if path.exists() else 0


def run_on(folder, *processes):
    """Has the driver list these, each as busy. The list is never empty in between."""
    draft = Path(folder) / f"processes.{os.getpid()}"
    draft.write_text("".join(f"{process} 90\n" for process in processes))
    draft.replace(Path(folder) / "processes")


class Work:
    """Steps that take `seconds` at the highest limit. One that is late is made up for."""

    def __init__(self, folder="gpu0", seconds=0.02):
        self._folder = Path(folder)
        self._load = os.open(self._folder / "load", os.O_WRONLY | os.O_APPEND)
        self._seconds = seconds
        self._due = 0

    def step(self, curve=MADE_UP, size=1):
        by_clock = curve is MADE_UP_CLOCKS
        setting = (clock_of(self._folder) or max(curve)) if by_clock else limit_of(self._folder)
        seconds, watts = curve[int(setting)]
        set_load(self._load, watts)
        self._due = max(self._due or time.monotonic(), time.monotonic() - 0.1)
        self._due += size * self._seconds * seconds / curve[max(curve)][0]
        time.sleep(max(self._due - time.monotonic(), 0))

    def other(self, seconds, watts):
        set_load(self._load, watts)
        time.sleep(seconds)
        self._due = 0

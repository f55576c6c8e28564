"""The experiments of check-gpu that only a real GPU can answer. They read, and set nothing.

usage: gpu_experiments.py UUID SECONDS OUTPUT.json
"""

import contextlib
import ctypes
import json
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gpu_load import Kernel, Sensor

Read = Callable[[], float | None]


@contextlib.contextmanager
def load(period: float, busy: float) -> Iterator[None]:
    """Keeps the GPU busy for that part of each period."""
    done = threading.Event()

    def work() -> None:
        kernel, start = Kernel(), time.monotonic()
        while not done.is_set():
            kernel.run_for(start + busy * period - time.monotonic())
            start += period
            done.wait(start - time.monotonic())

    thread = threading.Thread(target=work)
    thread.start()
    try:
        time.sleep(1.5)  # The slowest power reading averages one second.
        yield
    finally:
        done.set()
        thread.join()


def poll(reads: list[Read], rate: float, seconds: float) -> list[list[float | None]]:
    """Rows of the time and of each reading."""
    start, rows = time.monotonic(), []
    for turn in range(round(rate * seconds)):
        time.sleep(max(start + (turn + 0.5) / rate - time.monotonic(), 0))
        rows.append([time.monotonic(), *(read() for read in reads)])
    time.sleep(max(start + seconds - time.monotonic(), 0))
    return rows


def polling(sensor: Sensor, seconds: float) -> list[dict[str, Any]]:
    """What the counter gains under a steady load, by what is read in between."""
    cases = [("nothing", 0), ("counter", 1), ("counter", 10), ("counter", 50)]
    cases += [("instant power", 50), ("power usage", 50)]
    trials = []
    for name, rate in cases + cases[::-1]:  # Drift cancels.
        start, first = time.monotonic(), sensor.joules()
        rows = poll([sensor.calls[name]] if rate else [], rate, seconds)
        gained = (sensor.joules() or 0) - (first or 0)
        trials.append(
            {"read": name, "rate": rate, "watts": gained / (time.monotonic() - start), "rows": rows}
        )
    watts = {
        case: sum(t["watts"] for t in trials if (t["read"], t["rate"]) == case) for case in cases
    }
    print("Of what the counter gains when it is read only at the ends, it keeps:")
    for name, rate in cases[1:]:
        print(
            f"  {watts[name, rate] / watts[cases[0]]:4.0%} with {name} read {rate} times a second"
        )
    return trials


def call_costs(sensor: Sensor) -> dict[str, list[list[float]]]:
    """Rows of seconds and of CPU seconds, at the pace of a run."""

    def timed(read: Read) -> list[float]:
        time.sleep(0.02)
        start, worked = time.monotonic(), time.thread_time()
        read()
        return [time.monotonic() - start, time.thread_time() - worked]

    costs = {name: [timed(read) for _ in range(25)] for name, read in sensor.calls.items()}
    print("A call takes on average:")
    for name, rows in costs.items():
        seconds, worked = map(statistics.fmean, zip(*rows, strict=True))
        print(f"  {1e3 * seconds:6.3f} ms, with {1e3 * worked:6.3f} ms of CPU, for {name}")
    return costs


def processes(sensor: Sensor) -> dict[str, Any]:
    """What each way of asking says of this process, which is keeping the GPU busy."""
    words = (ctypes.c_uint * 10 * 256)()

    def ask(name: str, arguments: tuple[Any, ...], count: Any, size: int, place: int) -> Any:
        status = sensor.ask(name, *arguments)
        flat = [word for entry in words for word in entry]
        entries = [] if status else [flat[i * size : (i + 1) * size] for i in range(count())]
        listed = any(entry[place] == os.getpid() for entry in entries)
        print(f"  {name}: status {status}, this process is {'' if listed else 'not '}listed")
        return {"status": status, "entries": entries}

    samples, running = ctypes.c_uint(256), ctypes.c_uint(256)
    request = (ctypes.c_ulonglong * 3)(256 << 32 | 0x01000018, 0, ctypes.addressof(words))
    since = ctypes.c_ulonglong(0)
    ways = [
        (
            "GetProcessUtilization",
            (words, ctypes.byref(samples), since),
            lambda: samples.value,
            8,
            0,
        ),
        ("GetProcessesUtilizationInfo", (request,), lambda: request[0] >> 32, 10, 2),
        (
            "GetComputeRunningProcesses_v3",
            (ctypes.byref(running), words),
            lambda: running.value,
            6,
            0,
        ),
    ]
    print("Processes:")
    return {"pid": os.getpid()} | {way[0]: ask(*way) for way in ways}


def blind_time(sensor: Sensor, seconds: float) -> list[list[float | None]]:
    """Pulses slide once across the updates. A sensor that sees all the time stays steady."""
    with load(0.1 / (1 - 0.1 / seconds), 0.5):
        rows = poll([sensor.joules, sensor.calls["instant power"]], 10, seconds)
    times, joules, instant = (
        [value or 0 for value in column] for column in zip(*rows, strict=True)
    )
    step = len(rows) // 4
    quarters = range(0, len(rows) - step, step // 2)
    by_source = {
        "the counter": [
            (joules[i + step] - joules[i]) / (times[i + step] - times[i]) for i in quarters
        ],
        "instant power": [statistics.fmean(instant[i : i + step]) for i in quarters],
    }
    print("Under pulses 100 ms apart, only a sensor with blind time swings:")
    for name, watts in by_source.items():
        print(f"  {min(watts):.0f} to {max(watts):.0f} W by {name}")
    return rows


def main(uuid: str, length: str, output: str) -> None:
    sensor, seconds = Sensor(uuid), float(length)
    counts = sensor.joules() is not None
    with load(0.5, 1):
        results = {"call_costs": call_costs(sensor), "processes": processes(sensor)}
        results["polling"] = polling(sensor, seconds / 2) if counts else None
    results["blind_time"] = blind_time(sensor, 2 * seconds)
    Path(output).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])

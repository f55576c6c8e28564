"""contenders.py TOOL TASK [ARGUMENT]: one tool does one task of peers.py, in a process of its own.

Each tool is imported only within what is timed, and the last line printed has the figures.
"""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

LOG, REGIONS = "power.csv", "regions.csv"


def rows_of(path: str) -> list[list[float]]:
    with open(path) as file:  # noqa: PTH123 (pathlib would be imported before the tools are)
        return [[float(cell) for cell in line.split(",")[-2:]] for line in list(file)[1:]]


class Joulemark:
    def __init__(self, *, sampling: bool = False) -> None:
        import joulemark

        self.module = joulemark
        self.meter = joulemark.Meter("gpu", 0.1 if sampling else None, sync=False)
        self.meter.start()
        self.begin, self.end = self.meter.begin, self.meter.end

    def joules(self, window: Any) -> float:
        return window.joules

    def analyze(self) -> float:
        regions = self.module.load(LOG, regions=REGIONS).to_dict()["regions"]
        return sum(region["joules"] for region in regions)


class Zeus:
    def __init__(self, *, sampling: bool = False) -> None:
        from zeus import monitor

        zeus = monitor.ZeusMonitor([0], cpu_indices=[])
        self.begin = lambda name: zeus.begin_window(name, False)
        self.end = lambda name: zeus.end_window(name, False)
        if sampling:
            self.power = monitor.PowerMonitor([0], 0.1, power_domains=["device_instant"])

    def joules(self, window: Any) -> float:
        return window.total_energy

    def analyze(self) -> float:
        """It reads no logs, so the readings go where its own would be."""
        from zeus.monitor.power import PowerDomain, PowerSample

        samples = self.power.samples[PowerDomain.DEVICE_INSTANT][0]
        samples.extend(PowerSample(moment, 0, 1e3 * watts) for moment, watts in rows_of(LOG))
        return sum(self.power.get_energy(*edges)[0] for edges in rows_of(REGIONS))


class CodeCarbon:
    def __init__(self, *, sampling: bool = False) -> None:
        from codecarbon import OfflineEmissionsTracker

        tracker = OfflineEmissionsTracker(
            country_iso_code="FRA", measure_power_secs=0.1, save_to_file=False, log_level="error"
        )
        self.begin, self.end = tracker.start_task, lambda _: tracker.stop_task()
        if sampling:
            tracker.start()

    def joules(self, window: Any) -> float:
        return window.gpu_energy * 3.6e6


class Floor:
    """The least that any tool must do: read the GPU's counter and the clock, and add up."""

    def __init__(self, *, sampling: bool = False) -> None:
        import ctypes
        import threading

        nvml, gpu, count = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
        nvml.nvmlInit_v2()
        nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(gpu))

        def sample() -> None:
            while sampling:
                nvml.nvmlDeviceGetTotalEnergyConsumption(gpu, ctypes.byref(count))
                time.sleep(0.1)

        threading.Thread(target=sample, daemon=True).start()
        self.begin = self.end = lambda _: time.perf_counter()

    def analyze(self) -> float:
        import numpy as np

        moments, watts = np.loadtxt(LOG, delimiter=",", skiprows=1, unpack=True)
        joules = np.cumsum(watts * np.diff(moments, prepend=moments[0]))
        return float(np.diff(np.interp(rows_of(REGIONS), moments, joules)).sum())


def median_pass(passes: Callable[[int], None]) -> float:
    """The seconds that each takes, of as many as fill a tenth of a second."""

    def timed(count: int) -> float:
        start = time.perf_counter()
        passes(count)
        return (time.perf_counter() - start) / count

    count = int(0.1 / timed(200)) + 1
    return sorted(timed(count) for _ in range(7))[3]


def start(make: type) -> list[float]:
    before = time.perf_counter()
    tool = make()
    tool.begin("first")  # CodeCarbon puts most of its start off until this.
    seconds = time.perf_counter() - before
    del tool  # Stopping waits for the GPU's next update.
    return [seconds]


def window(make: type) -> list[float]:
    tool = make()
    begin, end = tool.begin, tool.end

    def passes(count: int) -> None:
        for _ in range(count):
            begin("step")
            end("step")

    return [median_pass(passes)]


def region(make: type) -> list[float]:
    tool = make()  # Regions are recorded only while it lives.
    mark = tool.module.region

    def passes(count: int) -> None:
        for _ in range(count):
            with mark("step"):
                pass

    return [median_pass(passes)]


def sample(make: type) -> list[float]:
    """Until its input ends."""
    tool = make(sampling=True)
    if make is not CodeCarbon:  # Its tasks take the place of its sampling.
        tool.begin("all")
    print("ready", flush=True)
    sys.stdin.read()
    del tool
    return []


def windows(make: type, length: str, count: str) -> list[float]:
    """The start, end and joules of each. Random pauses spread them over the wave's phases."""
    import random

    tool, pauses, found = make(), random.Random(1), []
    time.sleep(1)
    for number in range(int(count)):
        time.sleep(pauses.uniform(0, 0.1))
        tool.begin(f"window {number}")
        edges = [time.clock_gettime(time.CLOCK_BOOTTIME)]
        time.sleep(float(length))
        edges.append(time.clock_gettime(time.CLOCK_BOOTTIME))
        found.append((edges, tool.end(f"window {number}")))
    return [figure for edges, result in found for figure in (*edges, tool.joules(result))]


def analysis(make: type) -> list[float]:
    """The seconds of the second time, which imports nothing; and the joules."""
    if make is not Zeus:
        make().analyze()
    tool = make(sampling=True)
    before = time.perf_counter()
    joules = tool.analyze()
    return [time.perf_counter() - before, joules]


if __name__ == "__main__":
    tools = {tool.__name__: tool for tool in (Joulemark, Zeus, CodeCarbon, Floor)}
    tasks = {task.__name__: task for task in (start, window, region, sample, windows, analysis)}
    print(*tasks[sys.argv[2]](tools[sys.argv[1]], *sys.argv[3:]), flush=True)

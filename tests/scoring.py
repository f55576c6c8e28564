"""Scores regions' joules against the truth, on real logs and on simulated runs."""

import csv
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fakes.gpus import Gpu, gpu_environment
from fakes.power_log import AVERAGINGS, joules_by_name, readings, trapezoid_function, write_log
from fakes.scenarios import energy_function, true_run
from harness import EXECUTABLE, FAVORED


@dataclass
class Figure:
    group: str
    truth: float
    joules: float
    error: float
    resolved: bool
    trapezoid: float = math.nan
    truth_error: float = 0

    @classmethod
    def of(cls, result, name, **known):
        parts = [region for region in result["regions"] if region["name"] == name]
        return cls(
            joules=sum(part["joules"] for part in parts),
            error=sum(part["error_joules"] for part in parts),
            resolved=all(part["resolved"] for part in parts),
            **known,
        )

    @property
    def off(self):
        return abs(self.joules / self.truth - 1)

    @property
    def covered(self):
        return abs(self.joules - self.truth) <= 2 * math.hypot(self.error, self.truth_error)


@dataclass
class Score:
    """The last two are parts of the resolved figures."""

    mean: float
    trapezoid: float
    resolved: float
    covered: float
    far_off: float

    @classmethod
    def of(cls, figures):
        resolved = [figure for figure in figures if figure.resolved]
        count = len(resolved) or math.nan
        return cls(
            mean=statistics.fmean(figure.off for figure in figures),
            trapezoid=statistics.fmean(abs(f.trapezoid / f.truth - 1) for f in figures),
            resolved=len(resolved) / len(figures),
            covered=sum(figure.covered for figure in resolved) / count,
            far_off=sum(figure.off > 0.1 for figure in resolved) / count,
        )


def by_group(figures):
    groups = {}
    for figure in figures:
        groups.setdefault(figure.group, []).append(figure)
    return groups


def report_on(folder):
    log, regions = folder / "nvidia-smi.csv", folder / "regions.csv"
    command = [EXECUTABLE, "report", log, "--regions", regions, "--json", "-"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def real_figures(folder):
    results, figures = {}, []
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        if row["case"] not in results:
            results[row["case"]] = report_on(folder / row["case"])
        known = {
            "group": row["group"],
            "truth": float(row["expected_joules"]),
            "trapezoid": float(row["trapezoid_joules"]),
            "truth_error": float(row["reference_error_joules"] or 0),
        }
        figures.append(Figure.of(results[row["case"]], row["region"], **known))
    return figures


def logged_figures(run, rows, group="", **columns):
    """By name, for a simulated run and a sensor's readings of it."""
    with tempfile.TemporaryDirectory() as folder:
        write_log(Path(folder), run, rows, **columns)
        result = report_on(Path(folder))
    plain = joules_by_name(run, trapezoid_function(rows))
    return {
        name: Figure.of(result, name, group=group, truth=truth, trapezoid=plain[name])
        for name, truth in joules_by_name(run, energy_function(run.watts)).items()
    }


def simulated_figures(scenario, seed, repeat):
    """From power readings, with each averaging in turn."""
    run = true_run(scenario, seed, repeat)
    return [
        figure
        for averaging in AVERAGINGS
        for figure in logged_figures(run, readings(run, averaging), scenario).values()
    ]


def live_figures(scenario, seed, repeat, **faults):
    """From the counter of a fake GPU, in real time. That takes about 15 s."""
    with tempfile.TemporaryDirectory() as work:
        load, output = Path(work, "load"), Path(work, "result.json")
        load.touch()
        idle = true_run(scenario, seed, repeat).idle
        variables = gpu_environment([Gpu(watts=idle, load=str(load), **faults)])
        paths = f"{Path(__file__).parent}:{os.environ.get('PYTHONPATH', '')}".rstrip(":")
        variables |= {"PYTHONPATH": paths, "JOULEMARK_SYSFS_ROOT": work}
        variables["JOULEMARK_SOCKET"] = f"{work}/no-daemon"
        player = [sys.executable, "-m", "fakes.player", load, scenario, str(seed), str(repeat)]
        command = [*FAVORED, EXECUTABLE, "run", "--devices", "gpu", "--json", output, "--", *player]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
        result = json.loads(output.read_text())
    truths = json.loads(done.stdout)
    return [Figure.of(result, name, group=scenario, truth=truths[name]) for name in truths]

"""PipelineOptimizer on real schedules, under torchrun and gloo."""

import csv
import io
import itertools
import json
import statistics
import sys
import textwrap
from pathlib import Path

import pytest

from fakes.curves import clock_of
from fakes.daemon import needs_no_real_gpu
from fakes.stages import (
    BLOCKING,
    add_clocked_gpus,
    made_up_profile,
    real_profile,
    true_joules,
)
from harness import DATA, ROOT, near

pytestmark = [needs_no_real_gpu, pytest.mark.real_clock, pytest.mark.usefixtures("favored")]

IMPORTS = """
from pipeline_job import *
from torch.distributed import pipelining
from joulemark.optimize import PipelineOptimizer
"""


def launch(machine, ranks, source):
    machine.variables["PYTHONPATH"] = f"{ROOT / 'tests'}:{Path(__file__).parent}"
    machine.variables["GLOO_SOCKET_IFNAME"] = "lo"
    script = machine.script(IMPORTS + textwrap.dedent(source))
    options = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    process = machine.start(
        "-m",
        "torch.distributed.run",
        *options,
        f"--nproc-per-node={ranks}",
        script,
        program=sys.executable,
    )
    _, said = process.communicate(timeout=300)
    assert process.returncode == 0, said
    return [
        json.loads((machine.folder / f"rank{rank}.json").read_text()) for rank in range(ranks)
    ], said


def per_step(folders, times):
    """The usual step's true seconds and joules."""
    steps = list(itertools.pairwise(times))
    return (
        statistics.median(end - start for start, end in steps),
        statistics.median(sum(true_joules(folder, *step) for folder in folders) for step in steps),
    )


def predicted_saving(machine, *options):
    done = machine.call(
        "plan",
        "profile.csv",
        "--microbatches=4",
        "--blocking-watts",
        BLOCKING,
        "--json=-",
        *options,
    )
    result = json.loads(done.stdout)
    return 1 - result["plan"]["joules"] / result["highest_clocks"]["joules"]


def test_two_stages_profile_themselves_and_save_what_is_predicted(machine):
    real = DATA / "pipeline/bloom-a100.csv"
    profile = real_profile(real, [7, 0]) if real.exists() else made_up_profile([0.043, 0.05])
    machine.write("profile.csv", profile)
    folders = add_clocked_gpus(machine, 2, noise=2)
    (first, last), said = launch(
        machine,
        2,
        """
        training = Training(pipelining.Schedule1F1B, [rank], 2)
        training.step()
        untuned = training.timed(5)
        with PipelineOptimizer(training.schedule, devices=f"gpu:{rank}") as tuner:
            training.until_plan(tuner, 1)
            tuned = training.timed(7)
            report = tuner.report().to_dict()
            if rank == 1:
                tuner.set_straggler(1.25)
            training.until_plan(tuner, report["plans"] + 1)
            straggling = training.timed(5)
            tuner.set_straggler(None)
            after = training.until_plan(tuner, report["plans"] + 2)
        plain = Training(pipelining.Schedule1F1B, [rank], 2, works=False)
        plain.timed(training.steps)
        finish(untuned=untuned, tuned=tuned, straggling=straggling, report=report, after=after,
               losses=[training.losses, plain.losses], left="step" in vars(training.schedule))
    """,
    )
    seconds, joules = per_step(folders, first["untuned"])
    tuned_seconds, tuned_joules = per_step(folders, first["tuned"])
    saving = 1 - tuned_joules / joules
    print(
        f"saved {saving:.2%} of {predicted_saving(machine):.2%}, in {tuned_seconds / seconds:.2%}"
    )
    assert saving >= 0.8 * predicted_saving(machine) > 0.03
    assert tuned_seconds <= 1.03 * seconds

    # Untuned or tuned as before, the GPUs would wait for the straggler.
    slow_seconds, slow_joules = per_step(folders, first["straggling"])
    assert 1.1 * seconds < slow_seconds <= 1.03 * 1.25 * seconds
    waited = [
        spent + 2 * BLOCKING * (1.25 * seconds - time)
        for spent, time in ((joules, seconds), (slow_joules, slow_seconds))
    ]
    assert 1 - waited[1] / waited[0] > saving + 0.05
    assert first["after"]["predicted"]["plan"]["deadline_seconds"] == near(seconds, 5)

    tuned_losses, plain_losses = last["losses"]
    assert tuned_losses == plain_losses
    assert len(set(plain_losses)) > 100

    report = first["report"]
    assert report["predicted"] == last["report"]["predicted"]
    assert report["blocking_watts"] == near(BLOCKING, 2)
    assert report["held"]["energy_change_percent"] == pytest.approx(-100 * saving, abs=3)
    truth = {tuple(row[:3]): row[3:] for row in csv.reader(io.StringIO(profile))}
    errors = [
        abs(row[key] / float(true) - 1)
        for row in report["profile"]
        for key, true in zip(
            ("time", "energy"),
            truth[str(row["stage"]), row["instruction"], str(row["frequency"])],
            strict=True,
        )
    ]
    assert statistics.mean(errors) < 0.04
    assert said.count("pipeline clocks of 2 x Fake A40") == 1
    assert [clock_of(folder) for folder in folders] == [0, 0]
    assert not first["left"]


def test_a_replica_that_lags_is_seen_and_so_is_its_recovery(machine):
    machine.write("profile.csv", made_up_profile([0.03, 0.03]))
    folders = add_clocked_gpus(machine, 4)
    (first, _, slow, _), _ = launch(
        machine,
        4,
        """
        groups = [dist.new_group(ranks) for ranks in ([0, 1], [2, 3], [0, 2], [1, 3])]
        options = {"group": groups[rank // 2], "peers": groups[2 + rank % 2]}
        training = Training(pipelining.ScheduleGPipe, [rank % 2], 2, **options)
        with PipelineOptimizer(training.schedule, devices=f"gpu:{rank}", probed_clocks=3) as tuner:
            before = training.until_plan(tuner, 1)
            training.pause = 0.15 * (rank >= 2)
            seen = training.until_plan(tuner, before["plans"] + 1)
            lagging = training.timed(21)
            training.pause = 0
            after = training.until_plan(tuner, tuner.report().to_dict()["plans"] + 1)
        training.pause = 0.15 * (rank >= 2)
        untuned = training.timed(21)
        deadlines = [rep["predicted"]["plan"]["deadline_seconds"] for rep in (before, seen, after)]
        finish(deadlines=deadlines, lagging=lagging, untuned=untuned)
    """,
    )
    usual = first["deadlines"][0]
    assert first["deadlines"] == near([usual, usual + 0.15, usual], 8)
    assert slow["deadlines"] == near([usual] * 3, 8)
    seconds, joules = per_step(folders[:2], first["untuned"])
    tuned_seconds, tuned_joules = per_step(folders[:2], first["lagging"])
    assert tuned_seconds < 1.03 * seconds
    assert tuned_joules < 0.88 * joules


def test_an_interleaved_schedule_is_planned_and_a_split_backward_is_left_alone(machine):
    machine.write("profile.csv", made_up_profile([0.01, 0.02, 0.01, 0.02]))
    folders = add_clocked_gpus(machine, 2)
    (first, _), said = launch(
        machine,
        2,
        """
        reports = []
        for kind in (pipelining.ScheduleInterleaved1F1B, pipelining.ScheduleInterleavedZeroBubble):
            training = Training(kind, [rank, rank + 2], 4)
            tuner = PipelineOptimizer(training.schedule, devices=f"gpu:{rank}", probed_clocks=2)
            with tuner:
                training.step()
                training.step("eval")
                watched = training.schedule
                training.schedule = pipelining.ScheduleLoopedBFS(
                    training.stages, 4, loss_fn=torch.nn.MSELoss()
                )
                training.step("eval")
                training.schedule = watched
                reports.append(training.until_plan(tuner, 1))
                training.step()
        finish(reports=reports)
    """,
    )
    planned, split = first["reports"]
    operations = planned["predicted"]["plan"]["operations"]
    clocks = [[op["frequency"] for op in operations if op["gpu"] == gpu] for gpu in (0, 1)]
    assert [len(series) for series in clocks] == [16, 16]
    assert statistics.mean(clocks[0]) < 1200 < statistics.mean(clocks[1])
    assert split["state"] == "off"
    assert said.count("splits each backward") == 1
    assert [clock_of(folder) for folder in folders] == [0, 0]

"""A GPU's energy goes to the function that launched the work, by the beacons in its queue."""

import json
import os
import random
import subprocess
import sys

import pytest

from fakes.gpus import Gpu
from fakes.queued_runs import Loop
from fakes.stack_runs import StackLines
from harness import ROOT, Result, near, needs_program

PHASES = ["forward", "backward", "update"]


def train(seed, seconds, speed=1, unseen=()):
    """`speed` is the host's."""
    chance = random.Random(seed)
    loop = Loop(chance)
    while loop.now < seconds:
        loop.call(["main", "load"], chance.uniform(0.02, 0.06))
        for name, host, gpu, watts in zip(
            PHASES, (0.025, 0.04, 0.02), (0.06, 0.12, 0.03), (280, 240, 150), strict=True
        ):
            work = gpu * chance.uniform(0.7, 1.3)
            loop.call(["main", name], host / speed, work, watts, seen=name not in unseen)
        loop.wait()
    return loop


def report(machine, loop, rate=400):
    return machine.report(loop.write(machine.folder / "run", rate), "--devices", "gpu")


@pytest.mark.asan
def test_the_launching_functions_get_the_energy_and_not_the_waiting_one(machine):
    loop = train(1, 20)
    result = report(machine, loop)
    for name in PHASES:
        assert result.functions[name]["joules"] == near(loop.truth[name], 10)
    assert result.functions["backward"]["resolved"]
    assert result.functions["wait"]["joules"] < 0.02 * result["joules"]
    assert result["gpu_function"] == "launching"


@pytest.mark.parametrize(("rate", "speed"), [(400, 2), (400, 3), (100, 1), (100, 3), (30, 1)])
def test_the_error_covers_calls_that_few_samples_see(machine, rate, speed):
    loop = train(2, 30, speed)
    result = report(machine, loop, rate)
    for name in PHASES:
        function = result.functions[name]
        assert abs(function["joules"] - loop.truth[name]) < 2 * function["error_joules"]
    assert not result.functions["update"]["resolved"]
    assert result.functions["wait"]["joules"] < 0.05 * result["joules"]


def test_calls_that_beacons_cannot_tell_apart_are_marked(machine):
    chance = random.Random(1)
    loop = Loop(chance)
    while loop.now < 10:
        for _ in range(60):
            loop.call(["main", "forward", "linear"], 2e-4, 1.5e-3, 280)
            loop.call(["main", "forward", "norm"], 2e-4, 1e-4, 150)
            loop.call(["main", "forward"], 1e-4)
        loop.wait()
    result = report(machine, loop)
    assert result.functions["forward"]["joules"] == near(loop.truth["forward"], 5)
    for name in ("linear", "norm"):
        function = result.functions[name]
        assert (function["by_time"], function["resolved"]) == (True, False)
        assert abs(function["joules"] - loop.truth[name]) < 2 * function["error_joules"]


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"speed": 100}, "running"),
        ({"unseen": PHASES}, "running"),
        ({"unseen": PHASES[1:]}, "mixed"),
    ],
    ids=["launched in a moment", "on another stream", "partly on another stream"],
)
def test_work_whose_launch_is_not_seen_is_not_said_to_be(machine, changes, rule):
    result = report(machine, train(1, 10, **changes))
    assert result["gpu_function"] == rule
    assert "CUDA_LAUNCH_BLOCKING=1" in result.text


def report_with_worker(machine, loop, main_cpus):
    lines = StackLines()
    lines.stay(0, loop.now, ["serve"], cpus=main_cpus)
    return machine.report(loop.write(machine.folder / "run", 400, lines, 101), "--devices", "gpu")


def test_a_worker_that_runs_the_model_is_told_from_a_main_thread_that_does_not(machine):
    chance = random.Random(1)
    loop = Loop(chance)
    while loop.now < 10:
        loop.call(["work", "/lib/torch/nn/module.py:forward"], 0.03, 0.1, 280)
        loop.wait()
    result = report_with_worker(machine, loop, 1)
    assert result.functions["forward"]["joules"] == near(loop.truth["work"], 5)


@pytest.mark.parametrize("main_cpus", [0.2, 1])
def test_work_that_either_of_two_threads_may_have_launched_is_in_doubt(machine, main_cpus):
    loop = train(1, 10)
    result = report_with_worker(machine, loop, main_cpus)
    assert not result.functions["serve"]["resolved"]
    backward = result.functions["backward"]
    assert abs(backward["joules"] - loop.truth["backward"]) < 2.5 * backward["error_joules"]


def test_a_wait_for_work_that_was_launched_in_a_moment_is_in_doubt(machine):
    loop = Loop(random.Random(1))
    while loop.now < 10:
        loop.call(["main", "prefill"], 0.03, 0.1, 330)
        for _ in range(20):
            loop.wait()
            loop.call(["main", "sample"], 0.003)
            loop.call(["main", "replay"], 2e-5, 0.02, 110)
        loop.wait()
    result = report(machine, loop)
    assert (result["gpu_function"], result.functions["wait"]["resolved"]) == ("mixed", False)
    assert result.functions["main"]["resolved"]


def test_a_long_kernel_from_a_brief_call_puts_its_neighbors_in_doubt(machine):
    loop = Loop(random.Random(1))
    while loop.now < 30:
        loop.call(["main", "load"], 0.03)
        loop.call(["main", "product"], 2e-5, 0.05, 280)
        loop.call(["main", "load"], 0.002)
        loop.call(["main", "first"], 0.04, 0.08, 280)
        loop.call(["main", "second"], 0.04, 0.08, 280)
        loop.wait()
    result = report(machine, loop)
    for name in ("first", "second"):
        function = result.functions[name]
        assert abs(function["joules"] - loop.truth[name]) < 2.5 * function["error_joules"]


@pytest.mark.asan
@pytest.mark.parametrize("fields", ["0\t1\t2", "0\t-1\t2\t3", "0\t1\tx\t3", f"0\t1\t2\t{2**62}"])
def test_a_damaged_line_ends_the_stacks(machine, fields):
    folder = train(1, 2).write(machine.folder / "run", 400)
    with (folder / "run-1/stacks").open("a") as stacks:
        stacks.write(f"q\t100\t1000000000\tgpu:0\t{fields}\n")
    result = machine.report(folder)
    assert "functions-incomplete" in result.codes
    assert result["gpu_function"] == "launching"


def test_the_golden_recording_with_beacons_opens(machine):
    result = machine.report(ROOT / "tests/golden/v2-beacons")
    assert result["gpu_function"] == "launching"
    assert result.functions["backward"]["joules"] == near(230.7, 10)  # What the fake GPU drew.
    starting = result.functions["search_function"]
    assert starting["joules"] / starting["seconds"] == near(50, 30)


def run(machine, *program, options=(), status=0):
    load = str(machine.folder / machine.write("load", ""))
    machine.gpus = [Gpu(watts=50, load=load, noise=2), Gpu()]
    machine.variables["PYTHONPATH"] = str(ROOT / "tests/fakes")
    command = ["run", "--functions", "--devices", "gpu:0", "--json", "r.json", *options]
    done = machine.call(*command, "--", sys.executable, *program, status=status)
    return Result((machine.folder / "r.json").read_text(), done.stderr), json.loads(done.stdout)


@pytest.mark.real_clock
@needs_program("py-spy")
@pytest.mark.usefixtures("favored")
@pytest.mark.parametrize("manner", ["plain", "locks"])
def test_a_live_program_that_runs_ahead_of_its_gpu(machine, manner):
    result, truth = run(machine, ROOT / "tests/fakes/launchers.py", 10, manner)
    for name in ("forward", "backward"):
        assert result.functions[name]["joules"] == near(truth[name], 10)
    assert result.functions["read_loss"]["joules"] < 0.05 * result["joules"]
    assert result["gpu_function"] == "launching"


GUEST = """
import ctypes, json, os, sys, time
from launchers import cuda
def beacons_during(seconds):
    before = cuda.fakeEventCount()
    cuda.fakeLaunch(seconds, 200)
    cuda.fakeWait(0)
    return cuda.fakeEventCount() - before
def await_beacons():
    assert any(beacons_during(0.1) for _ in range(100))
"""


def test_beacons_spare_an_idle_gpu_a_capture_and_a_device_that_was_reset(machine):
    program = """
await_beacons()
time.sleep(0.5)
before = cuda.fakeEventCount()
time.sleep(0.3)
counts = {"idle": cuda.fakeEventCount() - before}
cuda.fakeCapture(1)
await_beacons()
cuda.fakeCapture(2)
counts["captured"] = beacons_during(0.3)
cuda.fakeCapture(0)
await_beacons()
time.sleep(0.5)
cuda.cuDevicePrimaryCtxReset()
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
counts["reset"] = beacons_during(0.3)
print(json.dumps(counts))
"""
    _, counts = run(machine, "-c", GUEST + program)
    assert max(counts.values()) <= 1, "one may have been on its way"


def test_a_program_forks_and_exits_as_it_would_with_work_in_the_queue(machine):
    program = """
await_beacons()
cuda.fakeLaunch(60, 200)
if os.fork() == 0:
    sys.exit(3)
print(os.waitstatus_to_exitcode(os.wait()[1]))
sys.exit(7)
"""
    result, child_status = run(machine, "-c", GUEST + program, status=7)
    assert (child_status, result["seconds"] < 30) == (3, True)


THREADS = """
import glob
print(json.dumps([open(name).read() for name in glob.glob("/proc/self/task/*/comm")]))
"""


@pytest.mark.parametrize("case", ["usual", "declined", "another tool", "not PyTorch"])
def test_only_pytorch_gets_the_thread_and_only_if_that_is_welcome(machine, case):
    start = "import ctypes, json; ctypes.CDLL('libcuda.so.1').cuInit(0)\n"
    if case == "another tool":
        machine.variables["CUDA_INJECTION64_PATH"] = "/nowhere/tool.so"
    options = ["--no-beacons"] if case == "declined" else []
    program = (start if case == "not PyTorch" else GUEST) + THREADS
    _, threads = run(machine, "-c", program, options=options)
    assert ("joulemark\n" in threads) == (case == "usual")


@pytest.mark.parametrize("late", [False, True])
def test_beacons_stay_away_from_a_library_that_may_reset_the_device(machine, late):
    (machine.folder / "numba").mkdir()
    subprocess.run(
        ["cc", "-shared", "-xc", os.devnull, "-o", machine.folder / "numba/native.so"], check=True
    )
    load = "import ctypes; ctypes.CDLL('./numba/native.so')\n"
    program = f"{GUEST}await_beacons()\n{load}" if late else load + GUEST
    ending = "print(json.dumps(all(beacons_during(0.2) for _ in range(10))))"
    assert run(machine, "-c", program + "time.sleep(0.3)\n" + ending)[1] is False

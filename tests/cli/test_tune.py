import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fakes.curves import (
    MADE_UP,
    add_limited_gpu,
    clock_of,
    excess,
    limit_of,
    limits_set,
    real_curves,
)
from fakes.daemon import needs_no_real_gpu
from harness import DATA, ROOT, needs_data, wait_for

pytestmark = [needs_no_real_gpu, pytest.mark.real_clock]

CACHED = ("--cache", "cache.json", "--workload", "w")


def c_program(machine):
    places = [Path(sys.prefix) / "lib", ROOT / "build/quick/src", ROOT / "build/dev/src"]
    folder = next(place for place in places if (place / "libjoulemark_mark.so").exists())
    flags = [f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-ljoulemark_mark"]
    source = ROOT / "tests/fakes/curve_steps.c"
    subprocess.run(["cc", source, "-o", machine.folder / "steps", *flags], check=True)


def steps_on(curve, count, seconds=0.02):
    scale = seconds / curve[max(curve)][0]
    rows = [f"{limit} {scale * time} {watts}" for limit, (time, watts) in curve.items()]
    return f"./steps {count} {' '.join(rows)}"


def tune(machine, *options, script, status=0):
    done = machine.call("tune", "--json", "-", *options, "--", "sh", "-c", script, status=status)
    return json.loads(done.stdout)["power_limit"], " ".join(done.stderr.split())


@needs_data
@pytest.mark.usefixtures("favored")
def test_a_c_program_settles_on_the_best_limit_and_again_after_a_change(machine):
    curves = real_curves(DATA)
    first = curves["v100", "imagenet", "resnet50", "adadelta", 32]
    second = curves["v100", "cifar100", "shufflenetv2", "adadelta", 128]
    gpu = add_limited_gpu(machine, cap=250)
    c_program(machine)
    script = f"{steps_on(first, 640)}; cp gpu0/limit_watts first; {steps_on(second, 1500, 0.012)}"
    result, text = tune(machine, "--plot", "curve.png", script=script)
    assert excess(first, int((machine.folder / "first").read_text())) <= 0.01
    assert excess(second, result["chosen"]["limit_watts"]) <= 0.01
    assert result["searches"] == 2
    assert "the search included" in text
    assert limit_of(gpu) == 250
    assert (machine.folder / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.asan
@pytest.mark.tsan
@pytest.mark.usefixtures("favored")
def test_several_processes_that_mark_steps_count_as_one(machine):
    gpu = add_limited_gpu(machine)
    c_program(machine)
    script = f"{steps_on(MADE_UP, 800)} & {steps_on(MADE_UP, 800)}; wait"
    result, _ = tune(machine, "--max-slowdown", "10%", "--cache", "cache.json", script=script)
    assert result["chosen"]["limit_watts"] == 150
    assert result["curve"][0]["seconds_per_step"] == pytest.approx(0.02, rel=0.05)
    assert limit_of(gpu) == 200
    assert tune(
        machine,
        "--max-slowdown",
        "10%",
        "--cache",
        "cache.json",
        "--workload",
        f"sh -c {script}",
        script="joulemark mark begin step; sleep 0.3",
    )[0]["cached"]


@pytest.mark.parametrize("signal", [15, 9])
def test_the_limit_returns_when_tune_itself_is_ended(machine, signal):
    gpu = add_limited_gpu(machine)
    shutil.copy(ROOT / "tests/golden/power-limits-v1.json", machine.folder / "cache.json")
    script = "joulemark mark begin batch; exec cat"
    job = machine.start(
        "tune", *CACHED, "--step", "batch", "sh", "-c", script, stdin=subprocess.PIPE
    )
    wait_for(lambda: limit_of(gpu) == 150)
    job.send_signal(signal)
    wait_for(lambda: limit_of(gpu) == 200)


def test_a_command_without_steps_is_measured_and_told_how_to_mark_them(machine):
    gpu = add_limited_gpu(machine)
    result, text = tune(machine, script="exit 7", status=7)
    assert [warning["code"] for warning in result["warnings"]] == ["no-steps"]
    assert "--step" in text
    assert limits_set(gpu) == [200]


def test_without_permission_the_command_runs_untouched(machine):
    gpu = add_limited_gpu(machine, lacks="privilege")
    result, text = tune(machine, script="joulemark mark begin step; sleep 0.2")
    assert result["chosen"] is None
    assert text.count("install joulemarkd") == 1
    assert limits_set(gpu) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-slowdown", "5"], "such as 5%"),
        (["--max-slowdown", "5%", "--eta", "1"], "Give one"),
        (["--eta", "2"], "eta is 2"),
        (["--measured-steps", "0"], "--measured-steps"),
        (["--clocks", "--limit-step", "10"], "not for clocks"),
        (["--plot", "a.html"], ".png"),
    ],
)
def test_bad_options_are_refused_before_the_launch(machine, options, message):
    assert message in machine.refusal("tune", *options, "touch", "ran", status=125)
    assert not (machine.folder / "ran").exists()


def test_a_gap_after_every_step_is_a_part_of_it(machine):
    add_limited_gpu(machine)
    program = machine.script("""
        from fakes.curves import Work
        work = Work(seconds=0.15)
        for _ in range(20):
            with jm.region("step"):
                pass
            work.step()
    """)
    pacing = ("--warmup-steps", 1, "--measured-steps", 8)
    result, _ = tune(machine, *pacing, script=f"{sys.executable} {program}")
    assert result["curve"][0]["seconds_per_step"] == pytest.approx(0.15, rel=0.05)


def test_a_card_is_tuned_beside_an_integrated_gpu_that_has_no_settings(machine, sysfs):
    gpu = add_limited_gpu(machine, cap=250)
    sysfs.card(0, "amdgpu", power1_input=12_000, in1_label="vddnb")
    c_program(machine)
    tune(machine, script=steps_on(MADE_UP, 250))
    assert len(limits_set(gpu)) > 1


@pytest.mark.usefixtures("favored")
def test_clocks_are_tuned_by_the_work_that_steps_declare(machine):
    gpu = add_limited_gpu(machine)
    machine.variables["JOULEMARK_CLOCKS"] = "500-1410"
    program = machine.script("""
        import random
        from fakes.curves import MADE_UP_CLOCKS, Work
        work, chance = Work(seconds=0.02), random.Random(1)
        sizes = [chance.uniform(0.4, 1.6) for _ in range(1100)]
        for size in jm.steps(sizes, work=lambda size: {"samples": 8, "tokens": 100 * size}):
            work.step(MADE_UP_CLOCKS, size)
    """)
    done = machine.call(
        "tune", "--clocks", "--max-slowdown", "5%", "--json", "-", sys.executable, program
    )
    result = json.loads(done.stdout)["clock"]
    assert 1200 <= result["chosen"]["clock_mhz"] <= 1290
    assert result["run"]["steps"] == pytest.approx(1100, abs=10)
    assert (clock_of(gpu), limits_set(gpu)) == (0, [])

"""PowerLimitOptimizer in a plain loop, on a fake GPU that an administrator has capped."""

import json
import shutil
import subprocess
import sys
import textwrap

import pytest

from fakes.curves import MADE_UP, add_limited_gpu, limit_of, limits_set
from fakes.daemon import needs_no_real_gpu, start_daemon
from fakes.gpus import Gpu
from harness import DATA, ROOT, near, needs_data, wait_for

pytestmark = needs_no_real_gpu

START = """
from fakes.curves import Work, limit_of
from joulemark.optimize import *
work = Work()
def train(optimizer, steps):
    for _ in optimizer.steps(range(steps)):
        work.step()
def settle(optimizer):
    train(optimizer, 20)
    while not optimizer.report().to_dict()["held_steps"]:
        train(optimizer, 20)
"""


def script(machine, source):
    return machine.script(START + textwrap.dedent(source))


def results(machine, source):
    done = machine.call(script(machine, source), program=sys.executable)
    return [json.loads(line) for line in done.stdout.splitlines()], " ".join(done.stderr.split())


def write_cache(machine, **changes):
    rows = [
        {"power_limit": limit, "energy": 0.02 * seconds * watts, "time": 0.02 * seconds}
        for limit, (seconds, watts) in MADE_UP.items()
    ]
    entry = {"gpus": "1 x Fake A40", "workload": "w", "measurements": rows} | changes
    content = {"format": "joulemark-power-limits", "version": 1, "entries": [entry]}
    machine.write("cache.json", json.dumps(content))
    return rows


@pytest.mark.real_clock
@pytest.mark.usefixtures("favored")
def test_probes_span_short_epochs_and_leave_evaluations_out(machine):
    gpu = add_limited_gpu(machine)
    (report,), text = results(
        machine,
        """
        with PowerLimitOptimizer(MaxSlowdown(1.1), cache="new/cache.json") as optimizer:
            train(optimizer, 1)
            while not optimizer.report().to_dict()["held_steps"]:
                train(optimizer, 24)
                work.other(0.1, 80)
                optimizer.on_evaluate(0.5)
        say(optimizer.report().to_dict())
        optimizer.report().plot("curve.svg")
    """,
    )
    assert report["chosen"]["limit_watts"] == 150
    for point in report["curve"]:
        seconds, watts = MADE_UP[point["limit_watts"]]
        assert point["seconds_per_step"] == near(0.02 * seconds, 5)
        assert point["mean_watts"] == near(watts, 5)
    assert report["chosen"]["energy_change_percent"] == pytest.approx(-23.4, abs=4)
    assert "At 150 W, a step took -2" in text
    assert max(limits_set(gpu)) == limit_of(gpu) == 200
    (entry,) = json.loads((machine.folder / "new/cache.json").read_text())["entries"]
    assert (entry["gpus"], len(entry["measurements"])) == ("1 x Fake A40", len(report["curve"]))
    assert (machine.folder / "curve.svg").stat().st_size > 5000


def start_holding(machine, ending):
    """A cached curve takes it to 150 W at once."""
    write_cache(machine)
    path = script(
        machine,
        f"""
        optimizer = PowerLimitOptimizer(cache="cache.json", workload="w")
        train(optimizer, 3)
        say(limit_of("gpu0"))
        {ending}
    """,
    )
    process = machine.start(
        path, program=sys.executable, stdin=subprocess.PIPE, start_new_session=True
    )
    assert process.stdout.readline() == "150.0\n"
    return process


def test_a_forked_child_that_exits_leaves_the_limit_alone(machine):
    gpu = add_limited_gpu(machine)
    job = start_holding(machine, "os.fork() or sys.exit(); os.wait(); say(limit_of('gpu0'))")
    assert job.stdout.readline() == "150.0\n"
    assert job.wait() == 0
    assert limit_of(gpu) == 200


def test_the_limit_is_taken_again_after_the_daemon_restarts(machine):
    gpu = add_limited_gpu(machine)
    daemon = start_daemon(machine)
    start_holding(machine, "train(optimizer, 5000)")
    daemon.kill()
    daemon.wait()
    start_daemon(machine)
    wait_for(lambda: limits_set(gpu) == [200, 150, 200, 150])


def test_a_second_job_leaves_a_held_gpu_to_the_first(machine):
    gpu = add_limited_gpu(machine)
    start_holding(machine, "sys.stdin.read()")
    _, text = results(machine, "train(PowerLimitOptimizer(), 3)")
    assert "another process holds" in text
    assert limit_of(gpu) == 150


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"lacks": "privilege"}, "install joulemarkd"),
        ({"mig_slices": 2}, "Use a whole GPU"),
        ({"least_watts": 190}, "smaller step"),
        ({"init_error": 9}, "no GPU to tune"),
    ],
)
def test_where_it_cannot_tune_training_goes_on_with_one_message(machine, changes, remedy):
    gpu = add_limited_gpu(machine, **changes)
    said, text = results(
        machine,
        """
        optimizer = PowerLimitOptimizer(warmup_steps=0, measured_steps=1)
        train(optimizer, 5); train(optimizer, 5)
        say(optimizer.report().to_dict()["warnings"][0]["code"])
    """,
    )
    assert said == ["not-tuned"]
    assert text.count("joulemark:") == 1
    assert remedy in text
    assert set(limits_set(gpu)) <= {200}


def test_only_the_named_gpus_are_touched(machine):
    first, second = add_limited_gpu(machine), add_limited_gpu(machine)
    machine.gpus.append(Gpu(mig_slices=2))
    write_cache(machine)
    results(
        machine, "train(PowerLimitOptimizer(devices='gpu:0', cache='cache.json', workload='w'), 2)"
    )
    assert (limits_set(first), limits_set(second)) == ([200, 150, 200], [])


BRIEF = """
    optimizer = PowerLimitOptimizer(cache="cache.json", workload="w")
    train(optimizer, 2)
    say([limit_of("gpu0"), optimizer.report().to_dict()["cached"]])
"""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": "joulemark-power-limits", "version": 1, "entr', "damaged"),
        ('{"format": "joulemark-power-limits", "version": 3, "entries": []}', "newer joulemark"),
        ('{"measurements": [{"power_limit": 200, "energy": -1, "time": 1}]}', "an energy is -1"),
        ("[" * 5_000_000, "over 4 MiB"),
        ('{"measurements": [{"power_limit": 250, "energy": 1, "time": 1}]}', "250 W, not 200 W"),
        (None, "from '1 x Fake V100', not '1 x Fake A40'"),
    ],
    ids=["cut", "newer", "negative", "huge", "Zeus's of another GPU", "of another GPU"],
)
def test_a_cache_that_is_damaged_or_of_another_gpu_is_reported_and_not_used(
    machine, content, message
):
    add_limited_gpu(machine)
    machine.write("cache.json", content) if content else write_cache(machine, gpus="1 x Fake V100")
    said, text = results(machine, BRIEF)
    assert said == [[200, False]]
    assert "is not used" in text
    assert message in text


@pytest.mark.parametrize("version", [1, 2])
def test_the_golden_caches_are_used(machine, version):
    add_limited_gpu(machine)
    shutil.copy(ROOT / f"tests/golden/power-limits-v{version}.json", machine.folder / "cache.json")
    assert results(machine, BRIEF)[0] == [[150, True]]


@pytest.mark.real_clock
def test_zeuss_cache_is_used_and_never_written(machine):
    add_limited_gpu(machine)
    rows = [
        row | {"energy": 40 * row["energy"], "time": 40 * row["time"]}
        for row in write_cache(machine)
    ]
    machine.write("cache.json", content := json.dumps({"measurements": rows}))
    (report,), _ = results(
        machine,
        """
        settle(optimizer := PowerLimitOptimizer(cache="cache.json"))
        say(optimizer.report().to_dict())
    """,
    )
    assert (report["cached"], report["searches"]) == (True, 0)
    assert report["chosen"]["joules_per_step"] == near(0.02 * 1.03 * 145, 5)
    assert (machine.folder / "cache.json").read_text() == content


def test_its_windows_do_not_show_among_the_programs_regions(machine):
    add_limited_gpu(machine)
    result = machine.run_python(
        START
        + """
for _ in jm.steps(PowerLimitOptimizer(warmup_steps=1, measured_steps=2).steps(range(9))):
    work.step()
"""
    )
    assert sorted(result.regions) == ["step", "wait"]


@needs_data
def test_a_replayed_sweep_drives_it_without_a_sensor(machine):
    add_limited_gpu(machine, cap=300)
    said, _ = results(
        machine,
        f"""
        log = "{DATA}/power-limit/windows-a40-resnet50-gpu0.csv"
        meter = jm.testing.ReplayMeter(log, match_names=False)
        optimizer = PowerLimitOptimizer(Energy(), exhaustive=True, meter=meter)
        while optimizer.on_step_begin() or not optimizer.report().to_dict()["chosen"]:
            pass
        say(limit_of("gpu0"))
    """,
    )
    assert said == [175]


@pytest.mark.slow
def test_zeuss_curve_of_other_work_is_found_out(machine):
    add_limited_gpu(machine)
    rows = [
        {"power_limit": limit, "energy": watts, "time": 1} for limit, (_, watts) in MADE_UP.items()
    ]
    machine.write("cache.json", json.dumps({"measurements": rows}))
    (report,), text = results(
        machine,
        """
        optimizer = PowerLimitOptimizer(MaxSlowdown(1.05), cache="cache.json", measured_steps=10)
        while train(optimizer, 10) or optimizer.report().to_dict()["cached"]:
            pass
        say(optimizer.report().to_dict())
    """,
    )
    assert report["run"]["time_interval_percent"][1] > 0
    assert "does not fit" in text


def test_optimizers_of_different_gpus_work_side_by_side(machine):
    gpus = add_limited_gpu(machine), add_limited_gpu(machine)
    write_cache(machine)
    results(
        machine,
        """
        cached = {"cache": "cache.json", "workload": "w"}
        both = [PowerLimitOptimizer(devices=f"gpu:{n}", **cached) for n in "01"]
        train(Callbacks(*both), 5)
    """,
    )
    assert [limits_set(gpu) for gpu in gpus] == [[200, 150, 200]] * 2


def test_a_loop_that_sent_no_step_is_pointed_out(machine):
    script = machine.script("""
        from joulemark.optimize import PowerLimitOptimizer
        with PowerLimitOptimizer():
            list(jm.steps(range(3)))
    """)
    assert "optimizer.steps(loader)" in machine.call(script, program=sys.executable).stderr

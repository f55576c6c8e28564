"""ClockOptimizer and ClockSearch."""

import json
import shutil
import sys
import textwrap

import pytest

import joulemark as jm
from fakes.curves import MADE_UP_CLOCKS, add_limited_gpu, clock_of, limits_set
from fakes.daemon import needs_no_real_gpu, start_daemon
from harness import DATA, ROOT, needs_data
from joulemark.optimize import ClockSearch, Energy, MaxSlowdown

pytestmark = needs_no_real_gpu

START = """
from fakes.curves import *
from joulemark.optimize import *
work = Work(seconds=0.01)
def train_until(optimizer, done):
    for _ in optimizer.steps(range(6000)):
        if done(optimizer.report().to_dict()):
            break
        work.step(MADE_UP_CLOCKS)
    say(optimizer.report().to_dict())
"""
UNTIL_REFUSED = "train_until(ClockOptimizer(), lambda report: report['warnings'])"


def tuned(machine, source):
    done = machine.call(machine.script(START + textwrap.dedent(source)), program=sys.executable)
    return json.loads(done.stdout), " ".join(done.stderr.split())


@pytest.mark.real_clock
def test_it_settles_within_its_bound_and_unlocks(machine):
    gpu = add_limited_gpu(machine)
    start_daemon(machine, "--clocks", "900-1410")
    report, text = tuned(
        machine,
        """
        with ClockOptimizer(MaxSlowdown(1.05), cache="cache.json") as optimizer:
            train_until(optimizer, lambda report: report["held_steps"])
        optimizer.report().plot("curve.svg")
    """,
    )
    assert 1200 <= report["chosen"]["clock_mhz"] <= 1290
    assert "clocks of 1 x Fake A40" in text
    assert (clock_of(gpu), limits_set(gpu)) == (0, [])
    assert min(filter(None, limits_set(gpu, "locked_mhz"))) >= 900
    (entry,) = json.loads((machine.folder / "cache.json").read_text())["entries"]
    assert (entry["setting"], entry["measurements"][0]["clock"]) == ("clock", 1410)
    assert (machine.folder / "curve.svg").stat().st_size > 5000


def test_the_golden_cache_has_it_start_at_the_best_clock(machine):
    gpu = add_limited_gpu(machine)
    machine.variables["JOULEMARK_CLOCKS"] = "500-1410"
    shutil.copy(ROOT / "tests/golden/power-limits-v2.json", machine.folder / "cache.json")
    report, _ = tuned(
        machine,
        """
        optimizer = ClockOptimizer(MaxSlowdown(1.05), cache="cache.json", workload="w")
        train_until(optimizer, lambda _: clock_of("gpu0"))
    """,
    )
    assert (report["cached"], limits_set(gpu, "locked_mhz")) == (True, [1260, 0])


# T5
@pytest.mark.parametrize(
    ("allowed", "lock", "events", "message"),
    [
        ("", 1350, 0, "allow tuning with JOULEMARK_CLOCKS=210-1410"),
        ("210-1410", 1005, 0, "it is left as it is"),
        ("210-1410", 1350, 2, "it is left as it is"),
        ("fast", 1350, 0, "Write MIN-MAX"),
    ],
)
def test_an_administrators_lock_is_kept(machine, allowed, lock, events, message):
    gpu = add_limited_gpu(machine, clock_events=events)
    (gpu / "locked_mhz").write_text(str(lock))
    machine.variables["JOULEMARK_CLOCKS"] = allowed
    _, text = tuned(machine, UNTIL_REFUSED)
    assert message in text
    assert (clock_of(gpu), limits_set(gpu, "locked_mhz")) == (lock, [])


def test_an_amd_gpu_needs_no_permission_unless_its_driver_shows_a_lock(machine, sysfs):
    caps = {"power1_cap": 250 * 10**6, "power1_cap_min": 0, "power1_cap_max": 300 * 10**6}
    files = {
        "pp_od_clk_voltage": "OD_SCLK:\n0: 500Mhz\n1: 2100Mhz\nOD_MCLK:\n0: 900Mhz\n1: 1300Mhz"
    }
    card = sysfs.card(
        0, "amdgpu", device=files, power1_input=10**8, freq1_input=2100 * 10**6, **caps
    )
    level = sysfs.write(f"{card}/power_dpm_force_performance_level", "high")
    add_limited_gpu(machine)
    machine.gpus.clear()
    assert "it is left as it is" in tuned(machine, UNTIL_REFUSED)[1]
    assert level.read_text() == "high\n"
    level.write_text("auto\n")
    report, _ = tuned(
        machine, f"train_until(ClockOptimizer(), lambda _: 'manual' in open('{level}').read())"
    )
    assert (report["curve"][0]["clock_mhz"], report["warnings"]) == (2100, [])
    assert level.read_text() == "auto\n"


def searched(selector, **options):
    search = ClockSearch(MADE_UP_CLOCKS, selector, **options)
    while (clock := search.ask()) is not None:
        seconds, watts = MADE_UP_CLOCKS[clock]
        search.tell(clock, joules=seconds * watts, seconds=seconds)
    return search


def test_the_search_follows_each_selector_in_six_probes():
    joules = {clock: seconds * watts for clock, (seconds, watts) in MADE_UP_CLOCKS.items()}
    bounded, free = searched(MaxSlowdown(1.05)), searched(Energy())
    assert bounded.best in (1215, 1230)
    assert joules[free.best] <= 1.005 * min(joules.values())
    assert max(len(bounded.measurements), len(free.measurements)) <= 6
    assert searched(lambda points: points[3].clock).best == 1365
    with pytest.raises(jm.Error, match="1000 MHz is not one of the clocks"):
        free.tell(1000, 1, 1)


@needs_data
def test_the_search_misses_next_to_nothing_on_measured_curves(machine):
    out = machine.call(ROOT / "benchmarks/clocks.py", DATA, program=sys.executable).stdout
    rows = [line.replace("%", "").split() for line in out.splitlines()[1:]]
    assert [row[1] for row in rows] == ["144", "48"]
    for _, _, probes, _, missed, too_slow in rows:
        assert int(probes) <= 6
        assert float(missed) <= 0.5
        assert float(too_slow) <= 1

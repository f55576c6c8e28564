"""Regions' joules from power logs: right, or said not to be."""

import math
import random

import pytest

from fakes.gpus import Gpu
from fakes.power_log import readings, write_log
from fakes.scenarios import SCENARIOS, Run, true_run
from harness import DATA, near, needs_data
from scoring import Score, by_group, logged_figures, real_figures, report_on, simulated_figures


def run_of(*parts):
    """Each part is the milliseconds, the watts and maybe a name."""
    run = Run(random.Random(1))
    for part in parts:
        run.add(*part)
    return run


@needs_data
@pytest.mark.slow
def test_real_logs_agree_with_an_external_meter():
    figures = real_figures(DATA / "regions")
    score = Score.of(figures)
    assert score.mean <= 0.08
    assert score.resolved >= 0.55
    assert score.covered >= 0.9
    assert score.far_off <= 0.03
    for name, members in by_group(figures).items():
        assert Score.of(members).mean <= Score.of(members).trapezoid + 0.02, name


@pytest.mark.slow
def test_awkward_runs_get_honest_errors():
    figures = [f for name in SCENARIOS for i in range(3) for f in simulated_figures(name, 7, i)]
    score = Score.of(figures)
    assert score.mean <= 0.06
    assert score.resolved >= 0.6
    assert score.covered >= 0.9
    assert score.far_off <= 0.03
    controls = Score.of([figure for figure in figures if figure.group.startswith("control")])
    assert controls.mean <= 0.035
    assert controls.covered >= 0.95


@pytest.mark.parametrize("seconds", [0.25, 1, 2.5, 5])
@pytest.mark.parametrize("averaging", [0.1, 1])
def test_a_hole_in_the_readings_is_never_filled_with_confidence(seconds, averaging):
    run = run_of((2000, 100), (8000, 100, "work"), (2000, 100))
    hole = range(4000, 4000 + round(1000 * seconds))
    run.watts[hole.start + 50 : hole.stop - 100] = [250] * (len(hole) - 150)
    rows = readings(run, averaging)
    whole = logged_figures(run, rows)["work"]
    work = logged_figures(run, [row for row in rows if round(1e3 * row[0]) not in hole])["work"]
    assert whole.resolved
    assert work.error > whole.error or seconds <= averaging  # Or later readings span the hole.
    assert work.covered or (seconds > 3 and not work.resolved)


@pytest.mark.parametrize("seconds", [1, 3])
@pytest.mark.parametrize("averaging", [0.025, 0.1, 1])
def test_a_frozen_reading_is_a_hole(seconds, averaging):
    run = run_of((3000, 100), (1000, 120, "low"), (600, 380, "high"), (6000, 200, "rest"))
    rows = readings(run, averaging)
    held = next(watts for time, watts in rows if time >= 3.8)
    frozen = [(time, held if 3.8 <= time < 3.8 + seconds else watts) for time, watts in rows]
    assert logged_figures(run, rows)["high"].resolved or averaging == 1
    assert all(f.covered or not f.resolved for f in logged_figures(run, frozen).values())


def test_a_second_freeze_and_whole_watts_do_not_hide_the_first(tmp_path):
    run = run_of((4500, 120), (1000, 380, "burst"), (9000, 120))
    rows = [(time, round(watts + run.rng.gauss(0, 1))) for time, watts in readings(run, 0.1)[::5]]
    rows = [(t, 119 if 4 <= t < 6 else 122 if 7 <= t < 9 else watts) for t, watts in rows]
    write_log(tmp_path, run, rows)
    report = report_on(tmp_path)
    assert not report["regions"][0]["resolved"]
    assert "readings-frozen" in [warning["code"] for warning in report["warnings"]]


@pytest.mark.parametrize("period", [200, 300])
def test_readings_that_cycle_give_away_a_load_that_a_blind_sensor_misses(period):
    run = run_of((2000, 60))
    for _ in range(40):
        for watts in range(380, 380 - period // 4, -25):
            run.add(60, watts)
            run.add(40, 60)
    run.marks = [("loop", 2000, len(run.watts))]
    run.add(2000, 60)
    loop = logged_figures(run, readings(run, 0.025), name="NVIDIA A100")["loop"]
    assert not loop.resolved


def test_single_regions_whose_power_rises_slowly_are_covered():
    run = run_of((2000, 60))
    for index in range(14):
        run.add(run.rng.uniform(200, 900), run.rng.uniform(100, 400), f"once{index}")
        run.add(run.rng.uniform(100, 600), 60)
    for tick in range(1, len(run.watts)):
        run.watts[tick] += 0.98 * (run.watts[tick - 1] - run.watts[tick])
    score = Score.of(list(logged_figures(run, readings(run, 0.025)).values()))
    assert score.resolved > 0.5
    assert score.covered >= 0.9


@pytest.mark.parametrize("ms", [6, 22])
def test_a_figure_above_the_power_limit_is_not_resolved(ms):
    run = run_of((2000, 60))
    for _ in run.loop(30):
        run.add(ms * run.rng.uniform(0.7, 1.3), 420, "spike")
        run.add(ms * run.rng.uniform(0.5, 4), 180)
    rows = readings(run, 0.1)
    high, low = (
        logged_figures(run, rows, **{"power.limit [W]": limit})["spike"]
        for limit in ("450.00 W", "390.00 W")
    )
    assert (high.resolved, low.resolved) == (True, False)
    assert high.joules == near(high.truth, 3)
    assert logged_figures(run, rows, **{"power.limit [W]": "[N/A]"})["spike"] == high
    assert not logged_figures(run, rows, name="NVIDIA L40S")["spike"].resolved


@pytest.mark.parametrize(("marked", "busy"), [("work", 30), ("wait", 30), ("work", 100)])
def test_utilization_tells_pulses_among_idle_gaps_from_marks_in_a_busy_loop(marked, busy):
    """The loop has the sensor's period, and began long ago, so that the power cannot tell."""
    run = run_of((3000, 80), (3000, 176))
    for _ in range(100):
        run.add(30, 400 if busy == 30 else 176, "work" if marked == "work" else None)
        run.add(70, 80 if busy == 30 else 176, "wait" if marked == "wait" else None)
    rows = readings(run, 1)
    column = {"utilization.gpu [%]": lambda time: str(busy if time > 3 else 0)}
    figure = logged_figures(run, rows, **column)[marked]
    plain_miss = abs(figure.trapezoid - figure.truth)
    assert abs(figure.joules - figure.truth) <= plain_miss / 5 + 0.02 * figure.truth


def test_a_recording_keeps_the_cards_highest_limit(machine):
    machine.gpus = [Gpu(limit_watts=250, most_watts=275)]
    machine.run("-o", "out", "--devices", "gpu", script="true")
    (samples,) = machine.folder.glob("out/*/samples")
    assert b'"limit_watts":275' in samples.read_bytes()


def test_half_utilization_widens_the_error_of_a_short_region():
    run = run_of((3000, 280), (250, 280, "short"), (3000, 280))
    rows = readings(run, 0.1)
    busy, half = (
        logged_figures(run, rows, **{"utilization.gpu [%]": percent})["short"]
        for percent in ("100", "50")
    )
    assert (busy.resolved, half.resolved) == (True, False)


@pytest.mark.parametrize(
    ("columns", "averaging"),
    [
        ({}, 0.1),
        ({"name": "NVIDIA A100-SXM4-80GB"}, 0.025),
        ({"name": "NVIDIA RTX A1000"}, 0.1),
        ({"name": "NVIDIA H100 PCIe", "power": "power.draw.instant"}, 0.025),
        ({"name": "NVIDIA A100", "power": "power.draw.average"}, 1),
    ],
)
def test_where_readings_are_steady_the_card_and_column_tell_the_averaging(
    tmp_path, columns, averaging
):
    run = run_of((2000, 200), (2000, 200, "work"), (2000, 200))
    write_log(tmp_path, run, [(i / 50, 200) for i in range(300)], **columns)
    assert report_on(tmp_path)["devices"][0]["sensor_window_seconds"] == averaging


@pytest.mark.parametrize("first", [True, False])
def test_a_burst_just_inside_a_mark_belongs_to_the_region(first):
    run = run_of((2000, 60))
    for _ in range(50):
        start, parts = len(run.watts), [(40, 400), (run.rng.uniform(300, 600), 80)]
        for part in parts if first else reversed(parts):
            run.add(*part)
        run.marks.append(("request", start, len(run.watts)))
        run.add(run.rng.uniform(50, 300), 60)
    request = logged_figures(run, readings(run, 0.1))["request"]
    assert request.joules == near(request.truth, 3)


@pytest.mark.parametrize("rows", [1, 5])
def test_one_false_reading_does_not_hide_a_long_average(rows):
    run = true_run("control_shuffled", 1, 0)
    logged = readings(run, 1)
    logged[300 : 300 + rows] = [(time, 0) for time, _ in logged[300 : 300 + rows]]
    assert all(figure.off < 0.05 for figure in logged_figures(run, logged).values())


def test_a_quiet_start_does_not_settle_the_averaging():
    run = true_run("one_off", 1, 0)
    run.watts[:0] = [run.idle] * 70_000
    run.marks = [("wait", 0, 70_000), *((n, a + 70_000, b + 70_000) for n, a, b in run.marks)]
    assert Score.of(list(logged_figures(run, readings(run, 1)).values())).mean < 0.1


def test_smooth_power_is_not_taken_for_a_long_average():
    run = run_of(*((1, 250 + 120 * math.sin(ms / 800)) for ms in range(15_000)))
    run.marks = [(f"part{i}", 2000 * i + 1500, 2000 * i + 2200) for i in range(6)]
    figures = logged_figures(run, readings(run, 0.1)).values()
    assert all(figure.off < 0.05 and figure.covered for figure in figures)


def test_a_delay_is_found_in_a_loop_that_begins_late_in_a_long_run():
    run = true_run("async_lead", 1, 0)
    quiet = 230_000
    run.watts[:0] = [run.idle] * quiet
    run.marks = [("setup", 0, quiet), *((n, a + quiet, b + quiet) for n, a, b in run.marks)]
    figures = logged_figures(run, readings(run, 0.1))
    assert all(figure.off < 0.05 and figure.covered for figure in figures.values())

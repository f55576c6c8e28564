import csv
import math
import random
import sys

import pytest

import joulemark as jm
from fakes.curves import MADE_UP, real_curves
from harness import DATA, ROOT, needs_data
from joulemark.optimize import Cost, Energy, MaxSlowdown, PowerLimitSearch, Time

LOGS = sorted(DATA.glob("power-limit/windows-*.csv"))


def searched(curve, *arguments, **options):
    search = PowerLimitSearch(curve, *arguments, **options)
    while (limit := search.ask()) is not None:
        assert limit not in [probe.limit for probe in search.measurements]
        seconds, watts = curve[limit]
        search.tell(limit, joules=seconds * watts, seconds=seconds)
    return search


@needs_data
def test_the_default_search_probes_about_half_and_loses_next_to_nothing(machine):
    out = machine.call(ROOT / "benchmarks/power_limit.py", DATA, program=sys.executable).stdout
    _, _, curves, probed, excess, _ = out.splitlines()[1].replace("%", "").split()
    assert int(curves) == 121
    assert float(probed) <= 55
    assert float(excess) <= 0.45


@needs_data
@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.stem)
def test_each_selector_picks_the_right_limit_from_a_replayed_sweep(log):
    rows = {
        int(row["window_name"].split("_")[-1]): (
            float(row["elapsed_time"]),
            [float(row[key]) for key in row if key.endswith("_energy")],
        )
        for row in csv.DictReader(log.read_text().splitlines())
    }
    times = {limit: seconds for limit, (seconds, _) in rows.items()}
    joules = {limit: sum(gpus) for limit, (_, gpus) in rows.items()}
    highest = max(rows)
    max_watts = highest * len(rows[highest][1])
    scores = {
        Time(): times.get,
        Energy(): joules.get,
        **{
            Cost(eta): lambda cap, eta=eta: eta * joules[cap] + (1 - eta) * max_watts * times[cap]
            for eta in (0.25, 0.5, 0.9)
        },
        **{
            MaxSlowdown(most): lambda cap, most=most: (
                joules[cap] if times[cap] <= most * times[highest] else math.inf
            )
            for most in (1, 1.05, 1.5)
        },
    }
    for selector, score in scores.items():
        meter = jm.testing.ReplayMeter(log)
        search = PowerLimitSearch(rows, selector, max_watts=max_watts, exhaustive=True)
        while (limit := search.ask()) is not None:
            with meter.measure(f"__GlobalPowerLimitOptimizer_{limit}") as window:
                pass
            search.tell(limit, window.joules, window.seconds)
        assert len(search.measurements) == len(rows)
        assert search.best == min(rows, key=score), selector


def random_curves():
    chance = random.Random(1)
    return [
        {
            limit: (10 ** chance.uniform(-0.1, 0.1), chance.uniform(1, 900))
            for limit in chance.sample(range(50, 700), chance.randint(1, 12))
        }
        for _ in range(300)
    ]


@pytest.mark.parametrize("factor", [1, 1.02, 1.1])
def test_max_slowdown_never_picks_a_limit_that_was_too_slow(factor):
    for curve in [*random_curves(), *(real_curves(DATA).values() if DATA.is_dir() else [])]:
        best = searched(curve, MaxSlowdown(factor)).best
        assert curve[best][0] <= factor * curve[max(curve)][0]


def test_the_search_does_not_depend_on_the_number_of_gpus_or_of_steps():
    many = {limit: (seconds * 40, watts * 8) for limit, (seconds, watts) in MADE_UP.items()}
    one, eight = searched(MADE_UP), searched(many, max_watts=8 * 200)
    assert [row.limit for row in one.measurements] == [row.limit for row in eight.measurements]
    assert one.best == eight.best == 150


def test_a_selector_of_ones_own_sees_the_whole_curve():
    def coolest(measurements):
        assert [probe.limit for probe in measurements] == list(MADE_UP)
        return max(probe.limit for probe in measurements if probe.joules / probe.seconds < 130)

    assert searched(MADE_UP, coolest).best == 125
    with pytest.raises(jm.Error, match="chose 7 W, which was not measured"):
        _ = searched(MADE_UP, lambda _: 7).best


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Cost(1.5), "eta is 1.5"),
        (lambda: MaxSlowdown(0.05), "as in 1.05"),
        (lambda: PowerLimitSearch([]), "0 limits"),
        (lambda: PowerLimitSearch(range(1, 10**5)), "1 to 256"),
        (lambda: PowerLimitSearch([math.nan]), "a limit is nan"),
        (lambda: PowerLimitSearch([100]).tell(90, 1, 1), "not one of the limits"),
        (lambda: PowerLimitSearch([100]).tell(100, 0, 1), "joules is 0"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message) as raised:
        mistake()
    assert isinstance(raised.value, jm.Error)

import math
import sys

import pytest

from fakes.recurring import Job
from harness import DATA, ROOT, needs_data
from joulemark.optimize import BatchSizeSearch

SIZES = [2**n for n in range(3, 13)]


def job_best_at(best):
    """An epoch has a cost for each step, and large batches need more epochs."""
    costs = {size: 1 + best / size for size in SIZES}
    epochs = {
        size: [round(10 * luck * (1 + size / best)) for luck in (0.95, 1, 1.05)] for size in SIZES
    }
    return Job(costs, costs, epochs)


def new_search(default=64, **options):
    return BatchSizeSearch(SIZES, default, max_watts=1, **options)


@needs_data
@pytest.mark.slow
def test_it_wastes_less_than_half_of_what_zeus_does(machine):
    out = machine.call(
        ROOT / "benchmarks/batch_size.py", DATA, "--seeds", 10, program=sys.executable
    ).stdout
    *cases, mean = [line.rstrip("%").split() for line in out.splitlines()[1:]]
    assert len(cases) == 12
    assert float(mean[3]) <= 0.45
    assert max(float(case[3]) for case in cases) <= 1.2
    assert float(mean[4]) <= 2


@pytest.mark.parametrize("default", [8, 128, 4096])
def test_it_finds_the_best_from_any_default_even_one_that_never_gets_there(default):
    search = new_search(default)
    _, sizes = job_best_at(128).play(search, 50, seed=0)
    assert (sizes[0], sizes[-1], search.best) == (default, 128, 128)
    assert len(set(sizes)) < len(SIZES)


def test_one_seed_gives_one_sequence():
    first, second = (job_best_at(128).play(new_search(seed=7), 30, seed=0) for _ in range(2))
    assert first == second


def test_a_hopeless_run_is_stopped_but_a_job_that_has_grown_is_not_for_good():
    search = new_search()
    assert search.ask().max_cost == math.inf
    job = job_best_at(64)
    job.play(search, 20, seed=0)
    assert search.ask().max_cost == pytest.approx(2 * job.expected_cost(64), rel=0.1)
    job.epoch_cost = {size: 20 * cost for size, cost in job.epoch_cost.items()}
    assert len(job.play(search, 1, seed=0)[1]) < 12


def test_with_a_window_it_follows_drifting_data():
    search = new_search(window=15, expected_runs=200)
    job_best_at(32).play(search, 40, seed=0)
    assert search.best == 32
    job_best_at(512).play(search, 40, seed=0)
    assert search.best == 512


def test_trials_at_once_spread_over_the_sizes_and_end_in_any_order():
    search = new_search()
    search.tell(search.ask(), 10, 10, 10, reached=True)
    trials = [search.ask() for _ in range(4)]
    assert len({trial.batch_size for trial in trials}) > 1
    search.cancel(trials.pop(1))
    for trial in reversed(trials):
        search.tell(trial, 20, 20, 10, reached=True)
    with pytest.raises(ValueError, match="is not running"):
        search.tell(trials[0], 20, 20, 10, reached=True)


def sizes_tried(search, count, outcome):
    sizes = []
    for _ in range(count):
        trial = search.ask()
        cost = 10 + 1e4 / trial.batch_size
        figures = {"joules": cost, "seconds": cost, "epochs": 10, "reached": True}
        search.tell(
            trial, **(figures if (failure := outcome(trial.batch_size)) is None else failure)
        )
        sizes.append(trial.batch_size)
    return sizes


def test_sizes_that_do_not_fit_are_tried_ever_more_rarely_and_return_if_they_do():
    search = new_search(1024, expected_runs=500)
    sizes = sizes_tried(search, 100, lambda size: {"out_of_memory": True} if size > 256 else None)
    assert search.best == 256
    assert sum(size > 256 for size in sizes) <= 6
    sizes_tried(search, 200, lambda _: None)
    assert search.best == 4096


def test_a_size_that_gets_the_job_killed_is_given_up():
    sizes = sizes_tried(new_search(256), 50, lambda size: {} if size > 256 else None)
    assert sum(size > 256 for size in sizes) <= 10
    assert sizes_tried(new_search(512), 3, lambda size: {} if size > 256 else None)[-1] == 256


def test_an_outage_bans_no_size_and_raises_no_bound():
    search = new_search()
    sizes_tried(search, 1, lambda _: None)
    search.cancel(before := search.ask())
    sizes_tried(search, 12, lambda _: {})
    assert search.ask().max_cost == before.max_cost
    sizes_tried(search, 15, lambda _: None)
    assert search.best >= 1024


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: new_search(100), "not one of the sizes"),
        (lambda: BatchSizeSearch([0, 1], 1, 1), "a size is 0"),
        (lambda: BatchSizeSearch(range(1, 10**5), 1, 1), "1 to 128"),
        (lambda: new_search(window=1), "window"),
        (
            lambda: (search := new_search()).tell(search.ask(), math.nan, 1, 1, True),
            "joules is nan",
        ),
        (lambda: (search := new_search()).tell(search.ask(), 1, -1, 1, True), "seconds is -1"),
        (lambda: (search := new_search()).tell(search.ask(), reached=True), "without an epoch"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()

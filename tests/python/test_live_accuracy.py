from concurrent.futures import ThreadPoolExecutor

import pytest

from fakes.scenarios import SCENARIOS
from scoring import Score, live_figures

pytestmark = [pytest.mark.real_clock, pytest.mark.usefixtures("favored")]


def test_awkward_runs_get_honest_errors_through_the_counter():
    with ThreadPoolExecutor(5) as pool:
        runs = pool.map(lambda scenario: live_figures(scenario, 7, 0), SCENARIOS)
        score = Score.of([figure for figures in runs for figure in figures])
    assert score.resolved >= 0.6
    assert score.covered >= 0.9
    assert score.far_off <= 0.05  # One of these few.


def test_power_readings_that_stand_in_for_a_frozen_counter_are_not_trusted_like_it():
    figures = live_figures("control_shuffled", 7, 0, frozen=(2, 99))
    assert all(figure.covered or not figure.resolved for figure in figures)

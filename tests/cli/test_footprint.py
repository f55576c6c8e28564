import pytest
from pytest import approx  # noqa: PT013

import samples
from fakes.gpus import Gpu

pytestmark = pytest.mark.asan


def hour_log(zone="Z", day=14):
    """1 kWh, from 11:45 to 12:45."""
    times = (divmod(11 * 60 + 45 + minute, 60) for minute in range(61))
    return "timestamp,power.draw\n" + "".join(
        f"2024-03-{day}T{h}:{m:02}:00{zone},1000\n" for h, m in times
    )


def test_without_rates_there_is_no_figure(machine):
    result = machine.report(machine.write("log.csv", hour_log()))
    assert "footprint" not in result
    assert "CO2" not in result.text
    assert "co2e_grams" not in machine.report("log.csv", "--price", 1)["footprint"]


def test_the_pue_multiplies_carbon_and_cost_but_not_the_joules(machine):
    result = machine.report(
        machine.write("log.csv", hour_log()),
        "--carbon-intensity",
        400,
        "--price",
        0.3,
        "--pue",
        1.5,
    )
    footprint = result["footprint"]
    assert (footprint["co2e_grams"], footprint["cost"]) == approx((600, 0.45))
    assert (result["joules"], footprint["facility_joules"]) == approx((3.6e6, 5.4e6))
    assert "CO2e 600.0 g" in result.text


@pytest.mark.parametrize(
    ("zone", "options", "grams"),
    [("Z", [], 325), ("+01:00", [], 87.625), ("", ["--utc-offset", "+01:00"], 87.625)],
)
def test_each_hour_has_its_own_intensity(machine, zone, options, grams):
    grid = machine.write("grid.csv", samples.GRID)
    result = machine.report(
        machine.write("log.csv", hour_log(zone)), "--carbon-intensity", grid, *options
    )
    assert result["footprint"]["co2e_grams"] == approx(grams)
    assert "Life cycle" in result.text


@pytest.mark.parametrize(
    ("log", "grid", "words"),
    [
        (hour_log(""), samples.GRID, "--utc-offset"),
        (hour_log(day=15), samples.GRID, "2024-03-15"),
        (hour_log(), samples.GRID.replace("100.0", ""), "2024-03-14"),
    ],
    ids=range(3),
)
def test_an_intensity_that_is_not_known_gives_no_figure(machine, log, grid, words):
    result = machine.report(
        machine.write("log.csv", log), "--carbon-intensity", machine.write("grid.csv", grid)
    )
    assert result["footprint"]["co2e_grams"] is None
    assert words in result.text


def test_run_marks_a_figure_that_includes_an_estimate(machine):
    machine.gpus = [Gpu()]
    result = machine.run("--config", machine.write("c.json", '{"carbon_intensity": 360}'))
    assert result["footprint"]["co2e_grams"] == approx(result["joules"] / 1e4)
    assert "CO2e ~" in result.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--pue", "0.5"], "from 1 to 10"),
        (["--price", "0,3"], "decimal point"),
        (["--carbon-intensity", "FR"], "neither a number nor a file"),
        (["--carbon-intensity", "twice.csv"], "one zone"),
    ],
)
def test_a_bad_rate_is_refused_before_the_launch(machine, options, words):
    machine.write("twice.csv", samples.GRID + samples.GRID)
    assert words in machine.refusal("run", *options, "touch", "ran", status=125)
    assert not (machine.folder / "ran").exists()


def test_a_date_that_may_be_either_is_not_guessed(machine):
    log = machine.write("log.csv", hour_log().replace("2024-03-14T", "04/03/2024 "))
    grid = machine.write("grid.csv", samples.GRID.replace("03-14", "03-04"))
    assert "--date-order" in machine.report(log, "--carbon-intensity", grid).text
    result = machine.report(log, "--carbon-intensity", grid, "--date-order", "day-first")
    assert result["footprint"]["co2e_grams"] == approx(325)


@pytest.mark.parametrize(
    ("old", "new"), [("(UTC)", "(Local)"), (" gCO", " kgCO"), ("2024-03-14", "01/02/2024")]
)
def test_intensities_in_other_terms_are_refused(machine, old, new):
    grid = machine.write("grid.csv", samples.GRID.replace(old, new))
    assert "grid.csv" in machine.refusal("run", "--carbon-intensity", grid, "true", status=125)

"""The figures that windows, regions and reports work out, and saving them."""

import json
import re

import pytest

import joulemark as jm
from fakes.gpus import Gpu
from harness import ROOT, near


@pytest.fixture
def report(machine):
    machine.write("log.csv", "time,gpu_power_w\n" + "".join(f"{t},100\n" for t in range(21)))
    spans = "train,0,12\nstep,0,4\nstep,4,8\ntest,12,20\nstep,12,14\nsave:1,14,20\n"
    machine.write("regions.csv", "name,start,end\n" + spans)
    result = jm.load(machine.folder / "log.csv", regions=machine.folder / "regions.csv").to_dict()
    for region in result["regions"]:
        if region["name"] == "step":
            region["work"] = {"samples": region["seconds"] * 10}
    return jm.load(machine.folder / machine.write("result.json", json.dumps(result)))


def test_a_report_gives_watts_and_joules_by_unit_and_region(report):
    assert (report.mean_watts, report.joules_per("Sample")) == near((100, 20))
    step = report.region("train/step")
    assert (step.count, step.joules, step.mean_watts) == near((2, 800, 100))
    assert (step.joules_per("samples"), step.joules_per("call")) == near((10, 400))
    assert report.region("train").joules_per("sample") == near(15)
    assert report.region("save:1").path == "test/save:1"


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda report: report.region("step"), "Choose from 'train/step', 'test/step'"),
        (lambda report: report.region("stpe"), "no region 'stpe'. Choose from"),
        (lambda report: report.joules_per("token"), "Choose from 'samples'"),
        (lambda report: report.region("save:1").joules_per("sample"), "for 'test/save:1'"),
        (lambda report: report.save("report"), "End it in .json"),
    ],
)
def test_what_it_lacks_is_an_error_with_the_choices(report, ask, words):
    with pytest.raises(jm.Error, match=re.escape(words)):
        ask(report)


def test_the_flat_dict_has_only_numbers_under_plain_keys(report):
    flat = report.to_flat_dict("energy/")
    assert all(re.fullmatch(r"energy/[\w./-]+", key) for key in flat)
    assert {type(value) for value in flat.values()} == {float}
    assert flat["energy/devices/gpu_0/joules"] == flat["energy/joules"] == near(2000)
    assert flat["energy/regions/train/step/joules_per_sample"] == near(10)


def test_a_gap_leaves_the_mean_power_unknown(machine):
    rows = "".join(f"{t},{'N/A' if 5 < t < 15 else 100}\n" for t in range(21))
    report = jm.load(machine.folder / machine.write("log.csv", "time,gpu_power_w\n" + rows))
    assert report.mean_watts is None
    assert "mean_watts" not in report.to_flat_dict()


@pytest.mark.parametrize(
    "golden", ["v1", "v2", "v2-marks", "v2-requests", "v2-stacks", "v2-beacons"]
)
def test_a_saved_report_loads_as_it_was(tmp_path, golden):
    report = jm.load(ROOT / "tests/golden" / golden).with_footprint(price=0.3, carbon_intensity=90)
    report.save(tmp_path / "r.JSON")
    again = jm.load(tmp_path / "r.JSON")
    assert again.to_dict() == report.to_dict()
    assert again.to_text().split("\n\n")[:2] == report.to_text().split("\n\n")[:2]


def test_save_goes_by_the_ending(report, tmp_path):
    for ending, start in ((".csv", "path,"), (".txt", "joulemark: 20 s"), (".svg", "<?xml")):
        report.save(tmp_path / f"r{ending}")
        assert (tmp_path / f"r{ending}").read_text().startswith(start)
    with pytest.raises(jm.Error, match="holds no readings"):
        jm.load(tmp_path / "r.csv")


@pytest.mark.real_clock
def test_a_window_has_the_same_and_a_meter_keeps_its_configs_unit(machine):
    machine.gpus = [Gpu(watts=200)]
    machine.write("config.json", '{"energy_unit": "Wh"}')
    [(watts, each, flat, text, joules)] = machine.python("""
        with jm.Meter("gpu", config="config.json") as meter:
            with meter.measure("epoch", work={"tokens": 30}) as window:
                sleep(1)
                window.add_work(tokens=10)
        window.save("window.json")
        report = meter.report().with_footprint(price=1)
        say([window.mean_watts, window.joules_per("token") / window.joules, window.to_flat_dict(),
             repr(report), report.joules])
    """)
    assert (watts, each) == (near(200, 10), near(1 / 40))
    assert flat["joules_per_token"] == near(flat["devices/gpu_0/joules"] / 40)
    assert json.loads((machine.folder / "window.json").read_text()).items() >= flat.items()
    assert float(re.search(r"measured +(\S+) Wh", text)[1]) == near(joules / 3600)

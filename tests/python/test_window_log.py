import csv

import pytest

import joulemark as jm
from fakes.gpus import Gpu
from harness import DATA, ROOT, Result, needs_data

HEADER = "start_time,window_name,elapsed_time,gpu0_energy,gpu2_energy\n"


@pytest.fixture
def replay(tmp_path):
    def make(rows, **options):
        (tmp_path / "log.csv").write_text(HEADER + rows)
        return jm.testing.ReplayMeter(tmp_path / "log.csv", **options)

    return make


def test_a_log_plays_back_what_was_measured(machine):
    machine.gpus = [Gpu(watts=100), Gpu(watts=200)]
    names = ["=sum", 'a,"b"\nc']
    (measured,) = machine.python(f"""
        with jm.Meter(window_log="w.csv") as meter:
            windows = []
            for name, devices in zip({names!r}, ["gpu", "gpu:1"]):
                meter.begin(name, devices); sleep(0.2); windows.append(meter.end(name))
            meter.begin("dropped"); meter.cancel("dropped")
        say([[w.seconds, w.joules] for w in windows])
    """)
    with (machine.folder / "w.csv").open(newline="") as file:
        header, first, second = csv.reader(file)
    assert header == ["start_time", "window_name", "elapsed_time", "gpu0_energy", "gpu1_energy"]
    assert (float(first[0]) > 1e9, first[1], second[3]) == (True, "'=sum", "")
    with jm.testing.ReplayMeter(machine.folder / "w.csv") as meter:
        for name, expected in zip(names, measured, strict=True):
            with meter.measure(name) as window:
                pass
            assert [window.seconds, window.joules] == pytest.approx(expected)
    refusal = machine.python(
        "try: jm.Meter(window_log='w.csv').start()\nexcept jm.Error as e: say(str(e))"
    )
    assert "never overwritten" in refusal[0]


def test_overlapping_rows_are_never_summed(replay):
    meter = replay("11,step, one,1,100,10\n13,step, one,1,300,10\n10,epoch,5,700,50\n")
    meter.begin("epoch")
    for joules in (100, 300):
        meter.begin("step, one", "gpu:0")
        assert meter.end("step, one").devices == {"gpu:0": joules}
    assert meter.end("epoch").joules == 750
    assert meter.power() == {"gpu:0": 140, "gpu:2": 10}
    result = Result(meter.report().to_dict())
    assert result["joules"] == pytest.approx(750)
    assert result.regions["epoch/step, one"]["joules"] == pytest.approx(420)


def test_it_refuses_what_a_meter_would_and_what_the_log_lacks(replay):
    meter = replay("1,a,1,5,5\n")
    with meter.measure("a") as window, pytest.raises(jm.Error, match="still open"):
        _ = window.joules
    with pytest.raises(jm.Error, match="no open window"):
        meter.end("a")
    with pytest.raises(jm.Error, match="no device 'gpu:1'"):
        meter.begin("a", "gpu:1")
    meter.begin("a")
    with pytest.raises(jm.Error, match="no window left"):
        meter.end("a")
    with pytest.raises(jm.Error, match="line 2"):
        replay("1,a,1,lots,5\n")


@needs_data
def test_a_real_log_of_zeus_plays_back():
    meter = jm.testing.ReplayMeter(
        DATA / "power-limit/windows-a40-resnet50-gpu0-1-2-3.csv", match_names=False
    )
    meter.begin("probe")
    window = meter.end("probe")
    assert (window.seconds, window.joules) == pytest.approx((8.226085, 4318.739))


def test_the_golden_log_of_version_1_plays_back():
    meter = jm.testing.ReplayMeter(ROOT / "tests/golden/window-log-v1.csv")
    meter.begin("epoch")
    for name, devices, joules in (("=step", "gpu", 79.862641), ('a,"b"', "gpu:1", 119.211025)):
        meter.begin(name, devices)
        assert meter.end(name).joules == pytest.approx(joules)
    epoch = meter.end("epoch")
    assert [epoch.seconds, epoch.joules] == pytest.approx([0.602579377, 318.367537])

import pytest

from fakes.gpus import Gpu
from harness import near

pytestmark = pytest.mark.asan
START = 1_700_000_000  # 2023-11-14 22:13:20 UTC


@pytest.fixture
def report(machine):
    """On a log of 100 W with 400 W from 3.03 to 3.33 s, through a one-second average."""
    lines = ["timestamp, power.draw [W]"]
    for step in range(800):
        update = step // 10 / 10
        busy = max(0, min(update, 3.33) - max(update - 1, 3.03))
        lines.append(f"{START + step / 100 + 0.005:.3f}, {100 + 300 * busy:.2f}")
    (machine.folder / "log.csv").write_text("\n".join([*lines, ""]))

    def read(regions, *options, status=0):
        (machine.folder / "regions.csv").write_text(regions)
        arguments = ["log.csv", "--regions", "regions.csv", *options]
        return (
            machine.call("report", *arguments, status=status).stderr
            if status
            else machine.report(*arguments)
        )

    return read


@pytest.mark.parametrize(
    "regions",
    [
        f"name,start,end\nburst,{START + 3.03},{START + 3.33}\n",
        "name,start,end\nburst,3.025,3.325\n",
        "My regions\n\nEnd;Name;Start\r\n3,325;burst;3,025\r\n",
        "name,start,end\nburst,2023/11/14 22:13:23.03,14/11/2023 22:13:23.33",
    ],
)
def test_the_average_is_inferred_and_undone(report, regions):
    result = report(regions)
    assert result.regions["burst"]["joules"] == near(120, 3)
    assert result.devices["gpu:0"]["sensor_window_seconds"] == 1
    assert "region-averaged" in result.codes


def test_a_given_window_is_used(report):
    result = report("name,start,end\nburst,3.025,3.325\n", "--sensor-window", "100ms")
    assert result.devices["gpu:0"]["sensor_window_seconds"] == 0.1
    assert result.regions["burst"]["joules"] < 80


def test_regions_that_reach_outside_are_cut_aloud(report):
    result = report('name,start,end\n"two\nlines",6,99\nlater,50,60\n')
    assert result.regions["two\nlines"]["joules"] == near(199)
    assert "regions-outside" in result.codes


@pytest.mark.parametrize(
    ("regions", "words"),
    [
        ("", "name,start,end"),
        ("name,start,end\n", "no regions"),
        ("name,start,end\na,1,soon\n", "line 2 of 'regions.csv' has 'soon'"),
        ("name,start,end\na,2,1\n", "ends before it starts"),
        ("name,start,end\n,1,2\n", "no name"),
        ("name,start,end\na,1,5,2,5\n", "more cells"),
        ("name,start (ms),end (ms)\na,1,2\n", "in seconds"),
        ('name,start,end\n"a,1,2\n', "never close"),
        ("name,start,end\na,2023/11/14 23:20:23,2023/11/14 23:20:24\n", "time zone"),
    ],
)
def test_a_bad_file_says_why(report, regions, words):
    assert words in report(regions, status=1)


def test_a_recording_takes_regions_afterwards_and_a_gap_is_never_zero(machine):
    machine.gpus = [Gpu(watts=200, lost=(1.2, 99))]
    machine.run("-o", "out", "--devices", "gpu", script="sleep 2")
    (machine.folder / "r.csv").write_text(
        "name,start,end\nseen,0.1,0.4\nhalf,0.5,1.5\nunseen,1.6,1.9\n"
    )
    result = machine.report("out", "--regions", "r.csv")
    assert result.regions["seen"]["joules"] == near(60, 5)
    assert (result.regions["half"]["resolved"], result.regions["unseen"]["joules"]) == (False, None)
    assert "region-gap" in result.codes

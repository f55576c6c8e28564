import json

import pytest

import samples
from fakes.gpus import Gpu
from harness import near

pytestmark = pytest.mark.asan


def events(machine, *arguments):
    return json.loads(machine.call("report", "--format", "trace", *arguments).stdout)["traceEvents"]


def track(trace, name):
    device, quantity = name.split(" ", 1)
    counters = (e for e in trace if e["name"] == device and quantity in e["args"])
    return [(e["ts"] / 1e6, e["args"][quantity]) for e in counters]


def test_power_tracks_and_regions_share_a_clock(machine):
    log = machine.write("log.csv", samples.pygpuenergy()[0])
    regions = machine.write("r.csv", 'name,start,end\n"a ""b""\\",2,5\ninner,3,4\ncrossing,4.5,6\n')
    trace = events(machine, log, "--regions", regions)
    assert track(trace, "gpu:0 power (W)") == [(0, 100), (2, 300), (5, 100), (8, 100)]
    slices = [
        (e["ph"], e["name"], e["ts"], e.get("dur")) for e in trace if e.get("cat") == "region"
    ]
    assert slices == [
        ("X", 'a "b"\\', 2e6, 3e6),
        ("X", "inner", 3e6, 1e6),
        ("b", "crossing", 4.5e6, None),
        ("e", "crossing", 6e6, None),
    ]


def test_a_gap_has_a_track_and_is_never_zero_watts(machine):
    trace = events(
        machine, machine.write("log.csv", "timestamp,power.draw\n0,5\n1,5\n2,N/A\n3,5\n4,5\n")
    )
    assert track(trace, "gpu:0 gap") == [(1, 1), (3, 0)]
    assert {watts for _, watts in track(trace, "gpu:0 power (W)")} == {5}


@pytest.mark.parametrize("lacks", ["", "instant average power"])
@pytest.mark.real_clock
def test_steady_power_looks_steady_and_estimates_are_named(machine, lacks):
    machine.gpus = [Gpu(watts=300, lacks=lacks)]
    machine.run("-o", "out", script="joulemark mark begin a; sleep 1.5; joulemark mark end a")
    trace = events(machine, "out")
    assert [watts == near(300, 6) for _, watts in track(trace, "gpu:0 power (W)")][:2] == [True] * 2
    assert track(trace, "cpu:0 estimated power (W)")
    assert [e["dur"] for e in trace if e["name"] == "a"] == [near(1.6e6, 10)]

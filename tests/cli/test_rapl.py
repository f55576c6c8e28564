import os

import pytest

from fakes.gpus import Gpu
from fakes.sysfs import AMD_RANGE, INTEL_RANGE
from harness import near, writes

START = 1_000_000


def spends(*amounts):
    """A script during which each counter advances by its joules.

    Each moves by a microjoule first. Energy is spread over the time since the last change, and
    that would begin before the run.
    """
    stirs = [(counter, START + (joules > 0)) for counter, joules in amounts]
    changes = [(counter, START + round(joules * 1e6)) for counter, joules in amounts]
    return f"{writes(*stirs)}; sleep 0.1; {writes(*changes)}; sleep 0.1"


@pytest.mark.real_clock
def test_five_seconds_of_a_gpu_and_a_wrapping_counter_are_within_one_percent(machine, sysfs):
    machine.gpus = [Gpu(watts=300), Gpu(watts=120, period=0.02, architecture=5)]
    sysfs.rapl("intel-rapl:0", "package-0", watts=80, start=INTEL_RANGE - 200_000_000)
    sysfs.rapl("intel-rapl:0:0", "dram", watts=10)
    result = machine.run(script="sleep 5")
    for device, watts in {"gpu:0": 300, "gpu:1": 120, "cpu:0": 80, "ram:0": 10}.items():
        assert result.watts(device) == near(watts)
        assert result.devices[device]["method"] == "counter"
    assert result["complete"]
    assert result["estimated_joules"] == 0
    assert result.codes == ["gpus-assumed"]


def test_a_wrap_adds_the_energy_on_both_sides(machine, sysfs):
    counter = sysfs.rapl("intel-rapl:0", "package-0", start=262_000_000_000)
    result = machine.run(script=f"sleep 0.1; {writes((counter, 500_000_000))}; sleep 0.1")
    assert result.joules("cpu:0") == pytest.approx(643.329, abs=1e-3)


@pytest.mark.real_clock
def test_a_fall_with_no_known_range_is_a_gap(machine, sysfs):
    counter = sysfs.rapl("intel-rapl:0", "package-0", start=4_000_000_000)
    counter.with_name("max_energy_range_uj").unlink()
    steps = [writes((counter, value)) for value in (10_000, 5_010_000)]
    result = machine.run(script=f"sleep 0.1; {steps[0]}; sleep 0.2; {steps[1]}; sleep 0.1")
    assert result.joules("cpu:0") == near(5)
    assert result.devices["cpu:0"]["gap_seconds"] > 0
    assert not result["complete"]
    assert {"gap", "counter-reset"} <= set(result.codes)


def test_parts_and_the_platform_stay_out_of_the_total(machine, sysfs):
    script = spends(
        (sysfs.rapl("intel-rapl:1", "psys"), 96.1),
        (sysfs.rapl("intel-rapl:0", "package-0"), 37.8),
        (sysfs.rapl("intel-rapl:0:0", "core"), 8.4),
        (sysfs.rapl("intel-rapl:0:1", "uncore"), 2.1),
    )
    result = machine.run(script=script)
    assert result["measured_joules"] == near(37.8)
    assert result.joules("platform") == near(96.1)
    assert result.joules("cpu:0/core") == near(8.4)
    assert [name for name, d in result.devices.items() if d["in_total"]] == ["cpu:0", "ram:0"]


def test_the_mmio_copy_counts_only_where_the_ordinary_zone_is_missing(machine, sysfs):
    script = spends(
        (sysfs.rapl("intel-rapl:0", "package-0"), 100),
        (sysfs.rapl("intel-rapl-mmio:0", "package-0"), 100),
        (sysfs.rapl("intel-rapl-mmio:0:0", "dram"), 7),
    )
    result = machine.run(script=script)
    assert (result.joules("cpu:0"), result["measured_joules"]) == (near(100), near(107))


@pytest.mark.real_clock
def test_dies_that_mirror_one_counter_count_once(machine, sysfs):
    first = sysfs.rapl("intel-rapl:0", "package-0-die-0", watts=68)
    second = sysfs.rapl("intel-rapl:1", "package-0-die-1")
    second.unlink()
    second.symlink_to(first)
    assert machine.run(script="sleep 2").watts("cpu:0") == near(68, 5)


@pytest.mark.parametrize("start", [START, INTEL_RANGE - 10_000_000])
@pytest.mark.real_clock
def test_independent_dies_add_up(machine, sysfs, start):
    sysfs.rapl("intel-rapl:0", "package-0-die-0", watts=60)
    sysfs.rapl("intel-rapl:1", "package-0-die-1", watts=70, start=start)
    result = machine.run(script="sleep 2")
    assert result.watts("cpu:0") == near(130, 5)
    assert "cpu:1" not in result.devices


def test_sockets_go_by_name_and_each_has_its_own_dram(machine, sysfs):
    amounts = []
    for zone, socket in enumerate([2, 0, 3, 1]):
        amounts.append((sysfs.rapl(f"intel-rapl:{zone}", f"package-{socket}"), 100 + socket))
        amounts.append((sysfs.rapl(f"intel-rapl:{zone}:0", "dram"), 10))
    result = machine.run(script=spends(*amounts))
    assert [result.joules(f"cpu:{n}") for n in range(4)] == pytest.approx([100, 101, 102, 103])
    assert [result.joules(f"ram:{n}") for n in range(4)] == pytest.approx([10] * 4)
    assert result["joules"] == near(446)


@pytest.mark.real_clock
def test_a_root_only_counter_gives_a_labelled_estimate_and_one_hint(machine, sysfs):
    machine.gpus = [Gpu(watts=200)]
    for socket in range(2):
        machine.deny(sysfs.rapl(f"intel-rapl:{socket}", f"package-{socket}", limit=AMD_RANGE))
    result = machine.run()
    assert result.watts("gpu:0") == near(200, 5)
    assert [result.devices[f"cpu:{n}"]["method"] for n in range(2)] == ["estimate"] * 2
    assert "Permission denied" in result.text
    assert result.codes.count("cpu-access") == 1
    assert result["measured_joules"] == result.joules("gpu:0")


def test_broken_links_are_diagnosed_as_a_container(machine, sysfs):
    (sysfs.root / "class/powercap").mkdir(parents=True)
    (sysfs.root / "class/powercap/intel-rapl:0").symlink_to("../../devices/virtual/powercap/x")
    sensors, _ = machine.doctor()
    assert sensors["powercap"]["state"] == "masked"
    assert "JOULEMARK_SYSFS_ROOT" in sensors["powercap"]["remedy"]
    assert "links" in machine.run(script="true").text


def test_a_missing_sysfs_root_is_refused(machine):
    machine.variables["JOULEMARK_SYSFS_ROOT"] = "/no/such/folder"
    assert "not a folder" in machine.call("run", "true", status=125).stderr


@pytest.mark.real_clock
def test_a_counter_that_is_missing_for_a_while_continues_its_count(machine, sysfs):
    counter = sysfs.rapl("intel-rapl:0", "package-0")
    absence = f"rm {counter}; sleep 0.1; {writes((counter, START + 30_000_000))}; sleep 0.1"
    result = machine.run(script=f"{spends((counter, 10))}; {absence}")
    assert result.joules("cpu:0") == near(30)
    assert result["complete"]


def test_a_frozen_counter_is_not_zero_joules(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0")
    result = machine.run()
    assert result.devices["cpu:0"]["method"] == "estimate"
    assert "frozen" in result.text
    assert machine.run("--no-estimates").joules("cpu:0") is None
    assert machine.doctor()[0]["powercap"]["state"] == "frozen"
    assert "frozen" in machine.call("run", "--require", "cpu", "true", status=125).stderr


def fake_perf(sysfs):
    """Points the energy event at the kernel's real clock event, so 1 ns is 100 nJ: 100 W."""
    events = {"events/energy-pkg": "event=0x00", "events/energy-pkg.scale": "1.0e-7"}
    sysfs.folder("bus/event_source/devices/power", type=1, cpumask=0, **events)


@pytest.mark.real_clock
def test_perf_stands_in_for_powercap_and_is_never_added_to_it(machine, sysfs):
    fake_perf(sysfs)
    perf = machine.doctor()[0]["perf"]
    if perf["state"] != "ok":
        assert "CAP_PERFMON" in perf["remedy"]
        pytest.skip(f"uid {os.geteuid()} may not use perf: {perf['reason']}")
    assert machine.run().watts("cpu:0") == near(100, 2)
    sysfs.rapl("intel-rapl:0", "package-0", watts=40)
    assert machine.run("--devices", "cpu", script="sleep 2")["joules"] == near(80, 6)
    assert machine.run("--sensors", "perf").devices["cpu:0"]["sensor"] == "perf"


@pytest.mark.parametrize("joules", [700, 30, -700])
@pytest.mark.real_clock
def test_a_count_that_is_off_for_a_moment_adds_nothing(machine, sysfs, joules):
    counter = sysfs.rapl("intel-rapl:0", "package-0")
    sysfs.moving(counter, lambda t: int(1e6 * (1000 + 12 * t + joules * (1 < t < 1.2))))
    result = machine.run(script="sleep 2")
    assert result.watts("cpu:0") == near(12, 3)
    assert "readings-rejected" in result.codes
    assert result["complete"]

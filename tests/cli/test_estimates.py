import csv
import io
import os

import pytest

from harness import near


def test_without_sensors_the_command_runs_and_everything_is_called_an_estimate(machine):
    result = machine.run("-o", "out", script="sleep 0.3; touch ran")
    assert (machine.folder / "ran").exists()
    assert result["measured_joules"] == 0
    assert result.codes == ["cpu-estimated", "ram-estimated"]
    assert "measured nothing" in result.text
    assert "cpu:0 is an estimate, not a measurement: no RAPL counters" in result.text
    rows = list(result["devices"])
    for options in (["--format", "csv"], ["--format", "csv", "--by", "device"]):
        rows += csv.DictReader(io.StringIO(machine.call("report", "out", *options).stdout))
    for row in rows:
        assert row["method"] == "estimate"
        assert float(row["low_joules"]) < float(row["joules"]) < float(row["high_joules"])


def test_the_cpu_estimate_follows_real_utilization(machine):
    machine.prefix = ["taskset", "-c", "0"]
    cpu = machine.run(script="timeout 1 sh -c 'while :; do :; done'; true").devices["cpu:0"]
    assert cpu["mean_utilization_percent"] > 60
    assert cpu["mean_watts"] == near(0.74 + 2.76 * cpu["mean_utilization_percent"] / 100, 5)


def test_estimates_can_be_turned_off_when_recording_or_reporting(machine):
    result = machine.run("--no-estimates", script="true")
    assert (result["joules"], result["devices"]) == (None, [])
    assert result.codes == ["cpu-unmeasured", "ram-unmeasured"]
    machine.run("-o", "out", script="true")
    assert machine.report("out", "--no-estimates")["joules"] is None


def test_requiring_an_estimated_device_fails_before_launch(machine):
    done = machine.call("run", "--require", "cpu", "touch", "ran", status=125)
    assert "no RAPL counters" in done.stderr
    assert not (machine.folder / "ran").exists()


def test_memory_is_estimated_for_the_container_and_not_the_host(machine, sysfs):
    sysfs.write("fs/cgroup/memory.max", 2**29)
    sysfs.write("fs/cgroup/memory/memory.limit_in_bytes", 2**29)
    result = machine.run("--devices", "ram", script="true")
    assert result.watts("ram:0") == near(0.075)
    assert result["measured_joules"] == 0


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")
def test_ranks_pinned_to_different_cpus_each_add_their_estimate(machine):
    for cpu in "010":
        machine.prefix = ["taskset", "-c", cpu]
        machine.call("run", "-o", "out", "--job", "1", "--devices", "cpu", "true")
    assert list(machine.report("out").devices) == ["cpu:0", "cpu:0@1"]

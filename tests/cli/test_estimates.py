import csv
import io
import json
import os
import re
import shutil
import struct
import sys

import pytest

from harness import ROOT, near, needs_data

sys.path.append(str(ROOT / "benchmarks"))
import estimates


def models_in(recording):
    (samples,) = recording.glob("*/samples")
    data = samples.read_bytes()
    header = json.loads(data[17 : 17 + struct.unpack_from("<I", data, 8)[0]])
    return {device["id"]: device["model"] for device in header["devices"]}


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


@pytest.mark.real_clock
def test_the_cpu_estimate_follows_real_utilization(machine):
    machine.prefix = ["taskset", "-c", "0"]
    result = machine.run("-o", "out", script="timeout 1 sh -c 'while :; do :; done'; true")
    assert result.devices["cpu:0"]["mean_utilization_percent"] > 90
    for name, model in models_in(machine.folder / "out").items():
        assert result.watts(name) == near(model["full_watts"], 7)
        assert result.share(name) + result.share(name, "others") == near(result.joules(name), 7)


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
    assert 0.08 < result.watts("ram:0") < 0.5
    assert result["measured_joules"] == 0


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")
def test_ranks_pinned_to_different_cpus_each_add_their_estimate(machine):
    for cpu in "010":
        machine.prefix = ["taskset", "-c", cpu]
        machine.call("run", "-o", "out", "--job", "1", "--devices", "cpu", "true")
    assert list(machine.report("out").devices) == ["cpu:0", "cpu:0@1"]


def model_for(machine, sysfs, row, rated):
    """Scaled up from this machine's CPUs to the row's. `rated` is in watts, or 0."""
    first_zen = estimates.lineage_of(row) == "first EPYC" or "1950X" in row["cpu"]
    facts = {
        "vendor_id": "AuthenticAMD" if "AMD" in row["cpu"] else "GenuineIntel",
        "cpu family": 23 if "AMD" in row["cpu"] else 6,
        "model": 1 if first_zen else 49,
        "model name": row["cpu"],
        "siblings": int(row["threads"] / row["sockets"]),
        "cpu cores": int(row["cores"] / row["sockets"]),
        "bogomips": 2000 * row["base_ghz"],
    }
    machine.write("cpuinfo", "".join(f"{key}\t: {value}\n" for key, value in facts.items()))
    machine.prefix = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount --bind cpuinfo /proc/cpuinfo && exec "$@"',
        "-",
    ]
    zone = {"name": "package-0", "constraint_0_max_power_uw": int(rated * 1e6)}
    sysfs.folder("class/powercap/intel-rapl:0", **zone)
    shutil.rmtree(machine.folder / "out", ignore_errors=True)
    machine.call("run", "-o", "out", "--devices", "cpu", "true")
    model = models_in(machine.folder / "out")["cpu:0"]
    whole = row["sockets"] * os.cpu_count() if rated else row["threads"]
    return model | {key: model[key] * whole / len(model["cpus"]) for key in model if "watts" in key}


@needs_data
@pytest.mark.parametrize("by", estimates.SIZES)
@pytest.mark.real_clock
def test_the_cpu_estimate_is_the_fitted_one_and_near_real_processors(machine, sysfs, by):
    rows, servers = map(estimates.rows_of, ("rapl_by_load.csv", "specpower_wall.csv"))
    size, band = estimates.SIZES[by], estimates.BANDS[by]
    error, inside = estimates.left_out(
        rows, lambda some: estimates.fit_cpu(some, servers, size), "package_watts", band
    )
    assert error <= 0.18
    assert inside >= 0.9
    fitted = estimates.fit_cpu(rows, servers, size)
    for vendor in ("intel", "amd"):
        off = estimates.slope_error(
            servers, vendor, lambda s: fitted.watts(s, 1) - fitted.watts(s, 0)
        )
        assert off <= 0.25
    first_epyc = next(row for row in servers if re.search("7601", row["cpu"]))
    for row in [*{row["cpu"]: row for row in rows}.values(), first_epyc]:
        model = model_for(machine, sysfs, row, row["tdp_watts_per_socket"] * (by == "rating"))
        assert model["full_watts"] == near(fitted.watts(row, 1), 2), row["cpu"]
        assert model["idle_watts"] == near(fitted.watts(row, 0), 2)
        assert (model["bend"], model["low"], model["high"]) == (fitted.bend, *band)

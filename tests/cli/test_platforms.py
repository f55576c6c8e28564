import pytest

from fakes.gpus import Gpu
from harness import near, writes


def in_total(result):
    return {name: round(d["mean_watts"]) for name, d in result.devices.items() if d["in_total"]}


def test_amd_energy_sums_sockets_and_not_cores(machine, sysfs):
    labels = {"energy1_label": "Ecore000", "energy2_label": "Esocket0", "energy3_label": "Esocket1"}
    folder = sysfs.folder("class/hwmon/hwmon0", name="amd_energy", **labels)
    counters = [sysfs.write(folder / f"energy{n}_input", 0) for n in (1, 2, 3)]
    changes = zip(counters, (5_000_000, 60_000_000, 70_000_000), strict=True)
    result = machine.run("--devices", "cpu", script=f"sleep 0.1; {writes(*changes)}; sleep 0.1")
    assert [device["joules"] for device in result["devices"]] == pytest.approx([60, 70])


@pytest.mark.real_clock
def test_grace_counts_the_socket_with_its_memory_once(machine, sysfs):
    for number, (part, watts) in enumerate(
        {"Module": 600, "Grace": 100, "CPU": 70, "SysIO": 5}.items()
    ):
        sysfs.power_meter(number, watts, f"{part} Power Socket 0")
    result = machine.run()
    assert in_total(result) == {"cpu:0": 100}
    assert (result.watts("platform"), result.watts("cpu:0/core")) == (near(600), near(70))


def test_veras_meters_are_found_by_their_own_labels(machine, sysfs):
    meters = {"Total Power in uW": 150, "CPU Rail Power in uW": 70, "DRAM Power in uW": 8}
    meters |= {"CPU Rail Output Power in uW": 55, "Total CPU Energy In uJ": 9000}
    for number, (label, watts) in enumerate(meters.items()):
        sysfs.power_meter(number, watts, f"{label} socket 0")
    result = machine.run()
    assert in_total(result) == {"cpu:0": 150}
    assert list(result.devices) == ["cpu:0", "cpu:0/core", "cpu:0/dram"]


def test_a_servers_meter_that_reads_160_kilowatts_is_not_believed(machine, sysfs):
    sysfs.power_meter(0, 160_000)
    assert "impossible" in machine.run().devices["platform"]["error"]


@pytest.mark.real_clock
def test_several_whole_machine_sensors_are_listed_apart(machine, sysfs):
    sysfs.power_meter(0, 450, interval_ms=1000)
    sysfs.rapl("intel-rapl:1", "psys", watts=90)
    result = machine.run("--devices", "platform")
    assert list(result.devices) == ["platform", "platform/acpi"]
    assert result.watts("platform/acpi") == near(450)
    assert result["joules"] is None


def add_rails(sysfs, *rails):
    """The first draws 5 W, the second 10 W, and so on."""
    for number, rail in enumerate(rails, start=1):
        files = {
            f"in{number}_label": rail,
            f"in{number}_input": 5000,
            f"curr{number}_input": 1000 * number,
        }
        sysfs.folder("bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon3", **files)


@pytest.mark.parametrize(
    ("rails", "expected"),
    [
        (["VDD_IN", "VDD_CPU_GPU_CV", "VDD_SOC"], {"gpu:0": 10}),
        (["VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"], {"gpu:0": 5, "cpu:0": 10}),
    ],
)
def test_jetson_rails_are_sorted_by_what_they_feed(machine, sysfs, rails, expected):
    add_rails(sysfs, *rails)
    assert in_total(machine.run("--devices", "gpu,cpu,platform")) == expected


def test_an_orin_nanos_input_is_preferred_to_a_sum_with_an_estimate(machine, sysfs):
    machine.gpus = [Gpu(lacks="counter instant average power utilization")]
    add_rails(sysfs, "VDD_SOC", "VDD_CPU_GPU_CV", "VDD_IN")
    result = machine.run("-o", "out")
    assert (in_total(result), result["estimated_joules"]) == ({"platform": 15}, 0)
    assert in_total(machine.run("--devices", "cuda:0")) == {"gpu:0": 10}
    assert in_total(machine.report("out", "--devices", "gpu")) == {"gpu:0": 10}


def test_thors_input_is_read_from_its_own_chip(machine, sysfs):
    add_rails(sysfs, "VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0")
    sysfs.write("bus/i2c/drivers/ina238/2-0044/hwmon/hwmon5/power1_input", 40_000_000)
    assert in_total(machine.run()) == {"platform": 40}


@pytest.mark.real_clock
def test_older_jetsons_give_milliwatts(machine, sysfs):
    folder = "bus/i2c/drivers/ina3221x/6-0040/iio:device0"
    sysfs.folder(folder, rail_name_0="POM_5V_IN", in_power0_input=4500)
    assert machine.run().watts("platform") == near(4.5)


@pytest.mark.real_clock
def test_cray_counters_fill_in_what_nothing_else_measures(machine, sysfs):
    for prefix, watts in {"": 1500, "cpu_": 200, "memory_": 100, "accel0_": 400}.items():
        sysfs.write(f"cray/pm_counters/{prefix}power", f"{watts} W 1700000000 us")
        sysfs.moving(
            f"cray/pm_counters/{prefix}energy",
            lambda t, w=watts: f"{int(t * 10) * w // 10} J 17 us",
        )
    result = machine.run(script="sleep 2")
    for device, watts in {"gpu:0": 400, "cpu:0": 200, "ram:0": 100, "platform": 1500}.items():
        assert result.watts(device) == near(watts, 5)
    machine.gpus = [Gpu()]
    assert machine.run(script="true").devices["gpu:0"]["sensor"] == "nvml"


@pytest.mark.parametrize(
    "files", [{"power_now": 12_000_000}, {"voltage_now": 12_000_000, "current_now": -1_000_000}]
)
@pytest.mark.real_clock
def test_a_battery_measures_the_machine_only_while_it_discharges(machine, sysfs, files):
    battery = sysfs.folder("class/power_supply/BAT0", type="Battery", status="Discharging", **files)
    sysfs.folder(
        "class/power_supply/mouse",
        type="Battery",
        scope="Device",
        status="Discharging",
        power_now=9**9,
    )
    platform = machine.run(
        script=f"sleep 0.8; {writes((battery / 'status', 'Charging'))}; sleep 0.5"
    ).devices["platform"]
    assert (platform["mean_watts"], platform["in_total"]) == (near(12), False)
    assert platform["gap_seconds"] > 0.5
    assert "platform" not in machine.run(script="true").devices
    assert "Unplug" in machine.doctor()[0]["battery"]["remedy"]

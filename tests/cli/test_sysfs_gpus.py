import pytest

from fakes.sysfs import gpu_metrics
from harness import near

MI250 = {"device": "0x740c"}


def gpus_of(machine):
    return [device["id"] for device in machine.run("--devices", "gpu", script="true")["devices"]]


@pytest.mark.parametrize(
    "files",
    [
        {"power1_input": 200_000_000},
        {"power1_average": 200_000_000},
        {"power1_input": 0xFFFF * 10**6, "power1_average": 200_000_000},
        {"power1_input": 0xFFFFFFFF, "power1_average": 200_000_000},
    ],
)
@pytest.mark.real_clock
def test_whichever_amd_power_file_works_is_used(machine, sysfs, files):
    status = {"gpu_busy_percent": 75, "mem_info_vram_used": 2**30}
    sysfs.card(0, "amdgpu", device=status, temp1_input=55000, freq1_input=1_700_000_000, **files)
    gpu = machine.run().devices["gpu:0"]
    assert (gpu["mean_watts"], gpu["method"]) == (near(200), "power")
    assert (gpu["mean_utilization_percent"], gpu["peak_memory_bytes"]) == (near(75), 2**30)
    assert (gpu["peak_temperature_celsius"], gpu["mean_clock_mhz"]) == (55, near(1700))


def test_a_sentinel_is_never_integrated(machine, sysfs):
    sysfs.card(0, "amdgpu", power1_average=0xFFFF * 10**6)
    assert machine.run().joules("gpu:0") is None


@pytest.mark.parametrize(
    ("content", "counted_watts", "method"),
    [
        (3, 200, "counter"),
        (5, 200, "counter"),
        (6, 200, "counter"),
        (3, 0, "power"),
        (4, 13, "power"),
    ],
)
@pytest.mark.real_clock
def test_an_amd_counter_is_used_only_while_it_agrees(
    machine, sysfs, content, counted_watts, method
):
    card = sysfs.card(0, "amdgpu", power1_average=200_000_000)
    limit = 2**32 if content == 3 else 2**64
    sysfs.moving(
        f"{card}/gpu_metrics",
        lambda t: gpu_metrics(content, (2**32 - 10**7 + int(counted_watts * t * 2**16)) % limit),
    )
    result = machine.run(script="sleep 2")
    assert result.watts("gpu:0") == near(200, 5)
    assert result.devices["gpu:0"]["method"] == method
    assert ("counter-fallback" in result.codes) == (method == "power")


def test_amd_throttling_is_read_where_the_table_tells(machine, sysfs):
    for card, reasons in enumerate([1, 1 << 36]):
        table = gpu_metrics(3, 1, throttle=reasons)
        sysfs.card(card, "amdgpu", device={"gpu_metrics": table}, power1_input=10**8)
    devices = machine.run().devices
    assert devices["gpu:0"]["throttled_seconds"] > 0.5
    assert devices["gpu:1"]["throttled_seconds"] == 0


@pytest.mark.parametrize("visible", [None, "1", "0,1"])
@pytest.mark.real_clock
def test_an_mi250_is_one_shared_card(machine, sysfs, visible):
    sysfs.card(0, "amdgpu", device=MI250, power1_average=89_000_000)
    sysfs.card(1, "amdgpu", device=MI250, power1_average=0)
    if visible:
        machine.variables["ROCR_VISIBLE_DEVICES"] = visible
    (card,) = machine.run("--devices", "gpu")["devices"]
    assert (card["mean_watts"], card["shared"]) == (near(89), True)
    assert machine.run("--devices", "gpu:1", script="true")["devices"][0]["id"] == "gpu:0"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, [2, 0, 1]),
        ({"ROCR_VISIBLE_DEVICES": "0"}, [2]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-beef1"}, [1]),
        ({"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "1"}, [1]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, [0]),
        ({"HIP_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "1"}, [2]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-fffffffffffffffc"}, [1]),
        ({"GPU_DEVICE_ORDINAL": "2"}, [2, 0, 1]),  # Only OpenCL heeds it.
        ({"ROCR_VISIBLE_DEVICES": ""}, []),
    ],
)
def test_amd_visibility_follows_the_compute_nodes(machine, sysfs, variables, expected):
    nodes = "class/kfd/kfd/topology/nodes"
    sysfs.write(f"{nodes}/0/properties", "simd_count 0")
    for node, card in enumerate([2, 0, 1], start=1):
        sysfs.card(card, "amdgpu", device={"unique_id": f"beef{card}"}, power1_input=10**8)
        properties = f"simd_count 4\ndrm_render_minor {128 + card}\nunique_id {2**64 - 1 - node}"
        sysfs.write(f"{nodes}/{node}/properties", properties)
    machine.variables = variables
    assert gpus_of(machine) == [f"gpu:{card}" for card in expected]


def test_an_apu_and_its_cpu_count_once(machine, sysfs):
    sysfs.card(0, "amdgpu", power1_input=30_000_000, in1_label="vddnb")
    assert list(machine.run(script="true").devices) == ["gpu:0", "ram:0"]
    sysfs.rapl("intel-rapl:0", "package-0", watts=30)
    result = machine.run()
    assert result["measured_joules"] == result.joules("cpu:0")


@pytest.mark.real_clock
def test_a_package_that_rests_below_a_watt_is_still_measured(machine, sysfs):
    sysfs.card(0, "amdgpu", power1_input=900_000, in1_label="vddnb")
    sysfs.rapl("intel-rapl:0", "package-0")  # It is frozen.
    result = machine.run()
    assert result["measured_joules"] / result["seconds"] == near(0.9)


@pytest.mark.parametrize(("model", "microwatts"), [("0x1234", 12_000), ("0x164e", 2_000_000)])
def test_a_desktops_integrated_gpu_does_not_stand_for_the_cpu(machine, sysfs, model, microwatts):
    sysfs.card(0, "amdgpu", device={"device": model}, power1_input=microwatts, in1_label="vddnb")
    devices = machine.run().devices
    assert not devices["gpu:0"]["in_total"]
    assert (devices["cpu:0"]["method"], devices["cpu:0"]["in_total"]) == ("estimate", True)


@pytest.mark.parametrize("stuck_at", [0, 5_000_000])
@pytest.mark.real_clock
def test_an_intel_card_is_read_by_the_counter_that_moves(machine, sysfs, stuck_at):
    card = sysfs.card(0, "xe", energy1_input=stuck_at)
    sysfs.moving(f"{card}/hwmon/hwmon0/energy2_input", lambda t: int(1e9 + 120e6 * t))
    assert machine.run(script="sleep 1.5").watts("gpu:0") == near(120, 5)


@pytest.mark.real_clock
def test_an_intel_card_is_not_believed_far_above_its_limit(machine, sysfs):
    card = sysfs.card(0, "xe", power1_cap=190_000_000)
    false_seconds = lambda t: min(max(t - 1, 0), 0.5)  # noqa: E731
    sysfs.moving(
        f"{card}/hwmon/hwmon0/energy1_input",
        lambda t: int(1e6 * (1 + 100 * t + 3768 * false_seconds(t))),
    )
    gpu = machine.run(script="sleep 2.5").devices["gpu:0"]
    assert gpu["mean_watts"] == near(100, 20)
    assert gpu["rejected_readings"] > 0


def test_a_sleeping_gpu_is_not_woken(machine, sysfs):
    sysfs.card(0, "amdgpu", device={"power/runtime_status": "suspended"}, power1_input=10**7)
    gpu = machine.run().devices["gpu:0"]
    assert gpu["joules"] is None
    assert "asleep" in gpu["error"]


@pytest.mark.parametrize(("driver", "file"), [("i915", "energy1_input"), ("xe", "energy2_input")])
@pytest.mark.real_clock
def test_an_intel_card_is_numbered_after_the_others(machine, sysfs, driver, file):
    sysfs.card(1, "amdgpu", power1_input=10**8)
    card = sysfs.card(0, driver)
    sysfs.folder(f"{card}/hwmon/hwmon9", name="i915_gt0", energy1_input=5)
    sysfs.moving(f"{card}/hwmon/hwmon0/{file}", lambda t: int(120e6 * t))
    result = machine.run("--devices", "gpu", script="sleep 2")
    assert list(result.devices) == ["gpu:0", "gpu:1"]
    assert result.watts("gpu:1") == near(120, 5)

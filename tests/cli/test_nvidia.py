import csv
import io
from pathlib import Path

import pytest

from fakes.gpus import FOREVER, Gpu, boot_time, square_wave, uuid_of
from harness import near, wait_for


def gpus_of(result):
    return [name for name in result.devices if name.startswith("gpu")]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, [0, 1, 2]),
        ("2,0", [2, 0]),
        ("", []),
        ("-1", []),
        ("0,2,-1,1", [0, 2]),
        ("1,7,0", [1]),
        (" 1 , 2", [1, 2]),
        (f"{uuid_of(2)},{uuid_of(1)}", [2, 1]),
        ("GPU-a1", [1]),
        ("GPU-a", []),
        ("NoDevFiles", []),
    ],
)
def test_only_visible_gpus_are_measured_in_their_order(machine, visible, expected):
    machine.gpus = [Gpu(), Gpu(), Gpu()]
    if visible is not None:
        machine.variables["CUDA_VISIBLE_DEVICES"] = visible
    result = machine.run(script="true")
    assert gpus_of(result) == [f"gpu:{index}" for index in expected]
    assert ("visibility-invalid" in result.codes) == (visible in ("1,7,0", "GPU-a", "NoDevFiles"))


def test_ordinals_follow_the_variable_and_indices_follow_nvidia_smi(machine):
    machine.gpus = [Gpu(bus=9), Gpu(bus=3), Gpu(bus=5)]
    machine.variables["CUDA_VISIBLE_DEVICES"] = "2,0"
    assert gpus_of(machine.run("--devices", "cuda:1", script="true")) == ["gpu:1"]
    assert gpus_of(machine.run("--devices", "gpu:2,cuda:0,gpu:0", script="true")) == [
        "gpu:2",
        "gpu:0",
    ]
    assert "gpu:2 (hidden" in machine.call("run", "--devices", "cuda:2", "true", status=125).stderr


@pytest.mark.parametrize("lacks", ["", "slice_list"])
@pytest.mark.parametrize("visible", ["MIG-1" + uuid_of(1)[5:], f"MIG-{uuid_of(1)}/3/0"])
@pytest.mark.real_clock
def test_a_mig_slice_resolves_to_its_shared_parent(machine, visible, lacks):
    machine.gpus = [Gpu(), Gpu(watts=150, mig_slices=2, lacks=f"utilization {lacks}")]
    machine.variables["CUDA_VISIBLE_DEVICES"] = visible
    result = machine.run()
    assert gpus_of(result) == ["gpu:1"]
    assert result.devices["gpu:1"]["shared"]
    assert result.watts("gpu:1") == near(150, 5)
    assert "shared-device" in result.codes


def test_two_slices_of_one_card_count_it_once(machine):
    machine.gpus = [Gpu(mig_slices=2)]
    machine.variables["CUDA_VISIBLE_DEVICES"] = ",".join(f"MIG-{n}{uuid_of(0)[5:]}" for n in (0, 1))
    assert gpus_of(machine.run("--devices", "cuda:0,cuda:1", script="true")) == ["gpu:0"]


def test_cuda_is_asked_which_of_unlike_cards_comes_first(machine):
    # By cores alone, the first would look faster.
    machine.gpus = [Gpu(name="Old", cores=9000), Gpu(name="New", cores=5000, cuda_speed=1)]
    result = machine.run("--devices", "cuda:0", script="true")
    assert [device["uuid"] for device in result["devices"]] == [uuid_of(1)]
    assert "gpu-order-guessed" not in result.codes
    machine.variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    assert gpus_of(machine.run("--devices", "cuda:0", script="true")) == ["gpu:0"]


def test_without_cuda_the_order_is_guessed_aloud(machine):
    machine.gpus = [Gpu(name="Slow", cores=640, lacks="cuda"), Gpu(name="Fast", lacks="cuda")]
    result = machine.run("--devices", "cuda:0", script="true")
    assert gpus_of(result) == ["gpu:1"]
    assert "gpu-order-guessed" in result.codes


def test_two_jobs_that_each_see_gpu_zero_record_different_uuids(machine):
    machine.variables["CUDA_VISIBLE_DEVICES"] = "0"
    machine.gpus = [Gpu(handle_error=4), Gpu()]
    assert machine.run("--devices", "cuda:0", script="true")["devices"][0]["uuid"] == uuid_of(1)
    for index in (5, 6):
        machine.gpus = [Gpu(uuid=uuid_of(index))]
        machine.run("--devices", "gpu", "-o", "job", "--job", "7", script="true")
    assert [device["uuid"] for device in machine.report("job")["devices"]] == [
        uuid_of(5),
        uuid_of(6),
    ]


@pytest.mark.parametrize(
    ("lacks", "window"),
    [("counter", 0.1), ("counter instant", 1), ("counter instant average", None)],
)
@pytest.mark.real_clock
def test_a_card_without_a_counter_is_integrated(machine, lacks, window):
    machine.gpus = [Gpu(watts=150, lacks=lacks)]
    result = machine.run()
    assert result.watts("gpu:0") == near(150, 0.1)
    assert result.devices["gpu:0"]["method"] == "power"
    assert result.devices["gpu:0"]["sensor_window_seconds"] == window
    assert ("short-run" in result.codes) == (window == 1)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ({"failing": FOREVER}, "Unknown Error"),
        ({"failing": (0.0, 1e9), "lacks": "counter"}, "Unknown Error"),
        ({"handle_error": 15}, "GPU is lost"),
        ({"lacks": "counter instant average power"}, "Not Supported"),
    ],
)
@pytest.mark.real_clock
def test_a_failing_gpu_is_null_with_its_error_and_the_others_go_on(machine, fault, error):
    machine.gpus = [Gpu(**fault), Gpu(watts=200)]
    result = machine.run("--devices", "gpu")
    assert result.joules("gpu:0") is None
    assert error in result.devices["gpu:0"]["error"]
    assert error in result.text
    assert result.watts("gpu:1") == near(200, 5)
    assert not result["complete"]


def test_a_driver_that_does_not_start_is_reported_and_the_command_runs(machine):
    machine.gpus = [Gpu(init_error=18)]
    assert "reboot" in machine.run(script="exit 4", status=4).text
    assert "mismatch" in machine.call("run", "--require", "gpu", "true", status=125).stderr


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ({"frozen": FOREVER}, "counter-fallback"),
        ({"frozen": (0.8, 1.8)}, "counter-fallback"),
        ({"reset_at": 1.05}, "counter-reset"),
        ({"spike": (1.0, 1.15)}, "readings-rejected"),
    ],
)
@pytest.mark.real_clock
def test_power_readings_bridge_a_faulty_counter(machine, fault, code):
    machine.gpus = [Gpu(watts=200, **fault)]
    result = machine.run(script="sleep 2.2")
    assert result.watts("gpu:0") == near(200, 3)
    assert code in result.codes
    assert result["complete"]


@pytest.mark.real_clock
def test_a_reset_without_power_readings_is_a_gap(machine):
    machine.gpus = [Gpu(watts=200, reset_at=1.05, lacks="instant average power")]
    result = machine.run(script="sleep 2")
    assert result.devices["gpu:0"]["mean_watts"] == near(200, 10)
    assert 0 < result.devices["gpu:0"]["gap_seconds"] < 0.3


@pytest.mark.asan
@pytest.mark.tsan
@pytest.mark.real_clock
def test_a_lost_gpu_is_a_gap_and_sampling_resumes(machine):
    machine.gpus = [Gpu(watts=200, lost=(1, 2))]
    result = machine.run(script="sleep 2.6")
    gpu = result.devices["gpu:0"]
    assert gpu["gap_seconds"] == pytest.approx(1, abs=0.2)
    assert gpu["joules"] == near(200 * (result["seconds"] - gpu["gap_seconds"]), 5)
    assert "GPU is lost" in result.text
    assert not result["complete"]


@pytest.mark.parametrize("fault", [{"latency": 0.05}, {"hung": (1.2, 1e9)}])
@pytest.mark.asan
@pytest.mark.tsan
@pytest.mark.real_clock
def test_a_slow_or_hung_sensor_does_not_hold_up_the_others(machine, sysfs, fault):
    machine.gpus = [Gpu(**fault)]
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    result = machine.run("-o", "out", script="sleep 3")
    assert result.watts("cpu:0") == near(80, 3)
    rows = csv.DictReader(io.StringIO(machine.call("report", "out", "--format", "csv").stdout))
    starts = [float(row["start_seconds"]) for row in rows if row["device"] == "cpu:0"]
    assert len(starts) > 90
    assert sum(start > 2.2 for start in starts) > 20  # Of 40, once a hang has been noticed.


@pytest.mark.real_clock
def test_a_varying_load_is_within_one_percent_of_the_truth(machine):
    machine.gpus = [gpu := square_wave(noise=2)]
    stamp = "cut -d' ' -f1 /proc/uptime"
    before = boot_time()
    result = machine.run(script=f"{stamp} > began; sleep 5")
    began = max(before, float((machine.folder / "began").read_text()) + 0.003)
    assert result.joules("gpu:0") == near(gpu.wave_joules(began, began + result["seconds"]))


@pytest.mark.real_clock
def test_a_long_interval_loses_nothing(machine, sysfs):
    machine.gpus = [Gpu(watts=300)]
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    result = machine.run("--interval", "15s", script="sleep 2")
    assert (result.watts("gpu:0"), result.watts("cpu:0")) == (near(300, 3), near(80, 3))
    assert result["complete"]


def test_a_command_shorter_than_an_update_is_not_zero(machine):
    machine.gpus = [Gpu(watts=300)]
    result = machine.run(script="true")
    assert result.watts("gpu:0") == near(300, 15)
    assert "short-run" in result.codes


@pytest.mark.parametrize("lacks", ["", "gpu_scope"])
@pytest.mark.real_clock
def test_a_module_counter_already_contains_its_cpu(machine, sysfs, lacks):
    machine.gpus = [Gpu(watts=400, module_watts=100, lacks=lacks)]
    sysfs.power_meter(0, 100, "Grace Power Socket 0")
    result = machine.run()
    assert result["joules"] / result["seconds"] == near(500, 5)
    assert result.watts("cpu:0") == near(100)
    assert "ram:0" not in result.devices
    assert machine.run("--devices", "cpu").devices["cpu:0"]["in_total"]


@pytest.mark.real_clock
def test_two_gpus_on_one_module_do_not_each_count_it(machine, sysfs):
    machine.gpus = [Gpu(watts=400, module_watts=500), Gpu(watts=400, module_watts=500)]
    sysfs.power_meter(0, 100, "Grace Power Socket 0")
    result = machine.run(script="sleep 1.2")
    assert result["joules"] / result["seconds"] == near(900, 2)


@pytest.mark.parametrize("lacks", ["", "new_calls"])
def test_status_comes_from_nvml_alone_on_old_and_new_drivers(machine, lacks):
    machine.gpus = [Gpu(lacks=lacks, clock_events=0x20), Gpu(clock_events=0x1)]
    machine.variables["PATH"] = "/nowhere"
    machine.call("run", "-o", "out", "/bin/sleep", "0.5")
    devices = machine.report("out").devices
    assert devices["gpu:0"]["mean_utilization_percent"] == pytest.approx(90)
    assert devices["gpu:0"]["peak_memory_bytes"] == 2048 * 2**20
    assert devices["gpu:0"]["peak_temperature_celsius"] == 60
    assert devices["gpu:0"]["mean_clock_mhz"] == pytest.approx(1410)
    assert devices["gpu:0"]["throttled_seconds"] > 0.4
    assert devices["gpu:1"]["throttled_seconds"] == 0


def test_ranks_on_different_modules_count_each_cpu_once(machine, sysfs):
    machine.gpus = [Gpu(watts=400, module_watts=100), Gpu(watts=400, module_watts=100)]
    ranks = []
    for rank in range(2):
        sysfs.power_meter(rank, 100, f"Grace Power Socket {rank}")
    for rank in range(2):
        machine.variables["CUDA_VISIBLE_DEVICES"] = str(rank)
        ranks.append(machine.start("run", "-o", "out", "--job", "1", "sleep", "1"))
    assert [process.wait() for process in ranks] == [0, 0]
    result = machine.report("out")
    assert result["joules"] == result.joules("gpu:0") + result.joules("gpu:1")
    assert machine.report("out", "--devices", "cpu")["joules"] > 190


@pytest.mark.real_clock
def test_a_gpu_that_is_lost_at_the_start_is_measured_when_it_returns(machine):
    machine.gpus = [Gpu(watts=200, lost=(-1, 0.7))]
    assert machine.run(script="sleep 2").devices["gpu:0"]["mean_watts"] == near(200, 10)


def test_a_hung_gpu_can_be_interrupted_and_matters_only_to_its_own_job(machine):
    machine.gpus = [Gpu(), Gpu(hung=FOREVER)]
    process = machine.start("run", "touch", "ran")
    wait_for(lambda: len(list(Path(f"/proc/{process.pid}/task").iterdir())) > 1)
    process.terminate()
    assert process.wait(20) == 143
    assert not (machine.folder / "ran").exists()
    machine.variables["CUDA_VISIBLE_DEVICES"] = "0"
    assert gpus_of(machine.run(script="true")) == ["gpu:0"]

"""NVIDIA drivers that are as awkward as real ones."""

import csv
import json

import pytest

from fakes.gpus import FOREVER, Gpu, boot_time, square_wave
from harness import ROOT, near

READ_COUNTER = """
import ctypes, time
nvml, device, count = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_ulonglong()
nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(count))
say([time.monotonic(), count.value / 1e3])
"""
A100 = {"window": 0.025, "lacks": "average"}
H100 = {"window": 0.025, "architecture": 9}


def disturbed(machine, **changes):
    defaults = {"watts": 400, "most_watts": 450, "noise": 1, "read_loss": 0.01}
    machine.gpus = [Gpu(reads=str(machine.folder / "reads"), **defaults | changes)]


def reads_so_far(machine):
    return (machine.folder / "reads").stat().st_size // 8


@pytest.mark.parametrize("options", [[], ["--interval", "1s"]])
@pytest.mark.parametrize(
    "card", [{}, A100, H100, {"lacks": "instant"}, {"jitter": 0.015}, A100 | {"counter_cpu": 0.003}]
)
@pytest.mark.real_clock
def test_a_counter_that_reads_lower_does_not_lower_the_result(machine, options, card):
    disturbed(machine, **card)
    result = machine.run("-o", "out", *options, script="sleep 3")
    assert result.watts("gpu:0") == near(400, 1)
    assert "while it was being read" in result.text
    assert result["complete"]
    assert reads_so_far(machine) < 90
    assert machine.report("out") == result


@pytest.mark.asan
@pytest.mark.tsan
@pytest.mark.real_clock
def test_such_a_counter_does_not_lower_a_very_short_run(machine):
    disturbed(machine)
    assert machine.run(script="sleep 0.15").watts("gpu:0") == near(400, 15)


@pytest.mark.real_clock
def test_another_program_that_reads_the_counter_keeps_nearly_all(machine):
    disturbed(machine)
    ((start, first),) = machine.python(READ_COUNTER)
    machine.run(script="joulemark run sleep 15")
    ((end, last),) = machine.python(READ_COUNTER)
    assert (last - first) / (end - start) == near(400, 4)


@pytest.mark.real_clock
def test_a_long_average_does_not_lose_the_start_of_a_load(machine):
    load = machine.write("load", "")
    disturbed(machine, watts=100, load=str(machine.folder / load))
    machine.variables["FAKE_GPU_LOAD"] = load
    result = machine.run(script=f"sleep 1; {ROOT}/tests/fakes/bin/fake-load 400 3")
    assert result.joules("gpu:0") == near(100 * result["seconds"] + 900, 3)


@pytest.mark.real_clock
def test_windows_are_right_from_the_first_on_such_a_driver(machine):
    load = machine.write("load", "")
    disturbed(machine, load=str(machine.folder / load))
    windows = machine.python("""
        from fakes.gpus import set_load
        load = os.open("load", os.O_WRONLY | os.O_APPEND)
        for watts in (400, 400, 150, 350):
            with jm.measure(f"at {watts}", devices="gpu") as window:
                set_load(load, watts); sleep(1)
            say(window.joules / window.seconds)
    """)
    assert windows == near([400, 400, 150, 350], 3)
    assert reads_so_far(machine) < 90


@pytest.mark.slow
def test_bench_still_sees_a_commands_tail_on_such_a_driver(machine):
    machine.variables["FAKE_GPU_LOAD"] = machine.write("load", "")
    disturbed(machine, watts=100, load="load")
    command = f"sleep 0.6; {ROOT}/tests/fakes/bin/fake-load 400 2.5 > /dev/null & sleep 0.5"
    done = machine.call("bench", "--runs", 2, "--devices", "gpu", "--json", "-", command)
    assert json.loads(done.stdout)["commands"][0]["tail_joules"]["mean"] > 300


@pytest.mark.parametrize(
    "fault", [{"frozen": (-1, 1.5)}, {"spike": (0.2, 0.5), "spike_joules": 100}]
)
@pytest.mark.real_clock
def test_a_counter_that_begins_oddly_is_still_found_out(machine, fault):
    disturbed(machine, **A100, **fault)
    assert machine.run(script="sleep 6").watts("gpu:0") == near(400, 1)


@pytest.mark.parametrize("oddity", [{"period": 0.5}, {"frozen": (-1, 0.7)}])
@pytest.mark.slow
def test_a_harmless_counter_that_is_slow_to_start_is_not_blamed(machine, oddity):
    machine.gpus = [Gpu(**oddity)]
    assert "while it was being read" not in machine.run(script="sleep 4").text


@pytest.mark.real_clock
def test_the_rows_of_watch_add_up_where_the_counter_is_read_rarely(machine):
    machine.gpus = [square_wave(wave_period=2.6, counter_cpu=0.003)]
    options = ["--devices", "gpu", "--duration", "4s", "--format", "csv", "--json", "total"]
    rows = csv.DictReader(machine.call("watch", *options).stdout.splitlines())
    total = json.loads((machine.folder / "total").read_text())["joules"]
    assert sum(float(row["joules"]) for row in rows) == near(total, 0.01)


@pytest.mark.real_clock
def test_doctor_says_that_reads_lower_the_counter_and_stops_them(machine):
    disturbed(machine)
    sensors, text = machine.doctor()
    assert [channel["spoiled"] for channel in sensors["nvml"]["channels"]] == [True, False, False]
    assert "gpu:0 counter not used: it counted only" in text
    assert "gpu:0 power Fake A40" in text
    assert reads_so_far(machine) < 90


@pytest.mark.real_clock
def test_a_counter_far_below_the_readings_gives_way_to_them(machine):
    machine.gpus = [Gpu(counter_gain=gain) for gain in (0.57, 0.85, 0.97)]
    result = machine.run("--devices", "gpu", script="sleep 2")
    assert [device["method"] for device in result["devices"]] == ["power", "power", "counter"]
    assert [result.watts(name) for name in result.devices] == near([300, 300, 291], 1.5)
    assert "counter-disagrees" not in result.codes


@pytest.mark.parametrize("gain", [0.92, 1.3])
@pytest.mark.real_clock
def test_a_disagreement_that_cannot_be_settled_is_in_the_error(machine, gain):
    machine.gpus = [Gpu(watts=200, counter_gain=gain)]
    source = """
        with jm.measure("work", devices="gpu") as window:
            sleep(2)
        with open("window", "w") as file:
            json.dump([window.joules, window.error_joules, window.resolved], file)
    """
    result = machine.run_python(source, "--devices", "gpu")
    assert "counter-disagrees" in result.codes
    region = result.regions["work"]
    window = json.loads((machine.folder / "window").read_text())
    for joules, error, resolved in (
        window,
        [region[k] for k in ("joules", "error_joules", "resolved")],
    ):
        assert abs(joules - 200 * region["seconds"]) < 2 * error
        assert not resolved


@pytest.mark.real_clock
def test_readings_that_miss_most_of_the_time_do_not_overrule_the_counter(machine):
    machine.gpus = [square_wave(wave_period=0.1, **card) for card in (A100, H100)]
    result = machine.run("--devices", "gpu", script="sleep 3")
    assert [result.watts(name) for name in result.devices] == near([250, 250], 3)


@pytest.mark.parametrize(("gain", "resolved"), [(1, True), (0.7, False)])
@pytest.mark.real_clock
def test_a_steady_moment_settles_whether_blind_readings_or_the_counter_are_off(
    machine, gain, resolved
):
    load = machine.write("load", "")
    machine.gpus = [Gpu(watts=100, load=load, counter_gain=gain, epoch=int(boot_time()), **A100)]
    source = """
        from fakes.gpus import boot_time, set_load
        load = os.open("load", os.O_WRONLY | os.O_APPEND)
        sleep(1.2)
        start = round(boot_time() + 0.1, 1)
        with jm.region("in step"):
            for tick in range(60):
                sleep(max(0, start + tick * 0.05 - boot_time()))
                set_load(load, 300 if tick % 2 else 100)
    """
    region = machine.run_python(source, "--devices", "gpu").regions["in step"]
    assert region["resolved"] == resolved
    assert abs(region["joules"] - 195 * region["seconds"]) < max(2 * region["error_joules"], 30)


@pytest.mark.real_clock
def test_a_costly_counter_gives_the_total_and_power_readings_the_regions(machine):
    load = machine.write("load", "")
    machine.gpus = [
        Gpu(
            watts=100,
            most_watts=450,
            noise=1,
            counter_cpu=0.003,
            load=str(machine.folder / load),
            reads=str(machine.folder / "reads"),
        ),
        square_wave(wave_period=0.1, counter_cpu=0.003, **H100),
    ]
    source = """
        import random
        from fakes.gpus import set_load
        load = os.open("load", os.O_WRONLY | os.O_APPEND)
        for name, watts in random.Random(1).choices([("hot", 400), ("cool", 100)], k=150):
            with jm.region(name):
                set_load(load, watts); sleep(0.03)
        set_load(load, 100)
    """
    result = machine.run_python(source, "--devices", "gpu")
    assert [device["method"] for device in result["devices"]] == ["counter", "counter"]
    assert "counter-fallback" not in result.codes
    assert result.watts("gpu:1") == near(250, 2)
    for name, watts in {"hot": 400, "cool": 100}.items():
        region = result.regions[name]
        assert region["devices"]["gpu:0"] == near(watts * region["seconds"], 6)
    assert "so it is read every 2" in machine.doctor()[1]


@pytest.mark.parametrize("cost", ["counter_cpu", "call_cpu"])
@pytest.mark.real_clock
def test_windows_stay_right_where_calls_are_costly(machine, cost):
    machine.gpus = [Gpu(**{cost: 0.003}) for _ in range(4)]
    windows = machine.python("""
        for _ in range(3):
            with jm.measure("work", devices="gpu") as window:
                sleep(1.5)
            say(window.joules / window.seconds)
    """)
    assert windows == near([1200] * 3, 4)


@pytest.mark.real_clock
def test_beside_a_costly_counter_windows_do_not_rest_on_blind_readings(machine):
    machine.gpus = [square_wave(wave_period=0.1, counter_cpu=0.003, **H100)]
    (watts,) = machine.python("""
        with jm.measure("work", devices="gpu") as window:
            sleep(2)
        say(window.joules / window.seconds)
    """)
    assert watts == near(250, 3)


def module_of_two(serial, **changes):
    defaults = {"name": "NVIDIA GB200", "architecture": 10, "watts": 165, "module_watts": 295}
    return [Gpu(serial=serial, most_watts=1200, **defaults | changes) for _ in range(2)]


@pytest.mark.parametrize(("visible", "watts"), [("0,1,2,3", 920), ("2,3", 460), ("1", 230)])
@pytest.mark.parametrize(
    ("serials", "changes"),
    [
        ("12", {"name": "NVIDIA X"}),
        (["", ""], {}),
        ("12", {"lacks": "gpu_scope"}),
        ("12", {"lacks": "average"}),
    ],
)
@pytest.mark.real_clock
def test_a_module_of_two_gpus_counts_once(machine, visible, watts, serials, changes):
    machine.gpus = [gpu for serial in serials for gpu in module_of_two(serial, **changes)]
    machine.variables["CUDA_VISIBLE_DEVICES"] = visible
    result = machine.run()
    assert result["joules"] / result["seconds"] == near(watts)


@pytest.mark.real_clock
def test_a_gpu_whose_partner_is_withheld_is_read_alone(machine):
    machine.gpus = module_of_two("1")[:1]
    result = machine.run(script="sleep 1.5")
    assert result.watts("gpu:0") == near(165, 2)
    assert result.devices["cpu:0"]["method"] == "estimate"


@pytest.mark.parametrize("told_by", ["numa_node", "minor"])
@pytest.mark.real_clock
def test_a_job_that_sees_one_of_four_modules_drops_that_modules_cpu(machine, sysfs, told_by):
    machine.gpus = [Gpu(watts=230, module_watts=300, bus=1, minor=2 * (told_by == "minor"))]
    if told_by == "numa_node":
        sysfs.write("bus/pci/devices/0000:01:00.0/numa_node", 2)
    for socket, watts in enumerate([100, 100, 300, 100]):
        sysfs.power_meter(socket, watts, f"Grace Power Socket {socket}")
    result = machine.run(script="sleep 1.5")
    assert result["joules"] / result["seconds"] == near(830, 2)


@pytest.mark.parametrize(
    "fault",
    [
        {"false": FOREVER, "false_watts": 593},
        {"false": FOREVER, "false_watts": 593, "lacks": "limit_range"},
        {"false": (0.6, 1.2), "false_watts": 593, "lacks": "counter"},
        {"false": (0.6, 1.2), "false_watts": 0, "lacks": "counter instant"},
        {"counter_gain": 593 / 30},
        {"spike": (1, 1.2), "spike_joules": 100},
        {"spike": (1, 1.2), "spike_joules": -100},
    ],
)
@pytest.mark.real_clock
def test_false_readings_of_a_laptops_gpu_are_not_believed(machine, fault):
    machine.gpus = [Gpu(watts=30, limit_watts=150, most_watts=150, **fault)]
    gpu = machine.run(script="sleep 2").devices["gpu:0"]
    assert gpu["mean_watts"] == near(30, 3)
    assert gpu["rejected_readings"] > 0


def test_a_gpu_with_only_false_readings_is_unknown(machine):
    machine.gpus = [Gpu(most_watts=150, false=FOREVER, false_watts=593, lacks="counter")]
    assert "impossible" in machine.run().devices["gpu:0"]["error"]

import datetime
import gzip
import json

import pytest

from fakes.stack_runs import BEGIN, write_recording
from harness import DATA, near, needs_data

BASE = 1_710_417_600


def power_log(machine, start, seconds, watts=200, zone_hours=0):
    """In local time, as nvidia-smi writes it."""
    lines = ["timestamp, power.draw [W]"]
    for tick in range(seconds * 10 + 1):
        moment = datetime.datetime.fromtimestamp(
            start + zone_hours * 3600 + tick / 10, datetime.timezone.utc
        )
        lines.append(f"{moment:%Y/%m/%d %H:%M:%S.%f}"[:-3] + f", {watts} W")
    return machine.write("log.csv", "\n".join(lines) + "\n")


def event(category, name, start, length, thread=1, **arguments):
    """Times are in milliseconds."""
    times = {"ts": start * 1000, "dur": length * 1000}
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": thread,
        "args": arguments,
    } | times


def launched(number, name, launch, start, length, thread=1):
    return [
        event("cuda_runtime", "cudaLaunchKernel", launch, 0.01, thread, correlation=number),
        event("kernel", name, start, length, 7, correlation=number),
    ]


MODULES = [
    event("python_function", "nn.Module: Net_0", 1000, 10),
    event("python_function", "nn.Module: Linear_0", 1001, 2),
    event("python_function", "nn.Module: Linear_1", 1005, 2),
]
EVENTS = [
    *MODULES,
    *launched(1, "gemm", 1002, 1100, 100),
    *launched(2, "add", 1004, 1200, 50),
    *launched(3, "gemm", 1006, 1300, 200),
    {"ph": "s", "cat": "fwdbwd", "id": 9, "pid": 1, "tid": 1, "ts": 1_001_500},
    event("cpu_op", "autograd::engine::evaluate_function: AddmmBackward0", 1020, 3, 2),
    {"ph": "f", "cat": "fwdbwd", "id": 9, "pid": 1, "tid": 2, "ts": 1_020_500},
    *launched(4, "gemm", 1021, 1500, 300, 2),
    *launched(5, "adam", 1030, 1800, 40),
]


def trace(events=EVENTS):
    return json.dumps({"traceEvents": events, "baseTimeNanoseconds": BASE * 10**9}).encode()


@pytest.mark.asan
@pytest.mark.parametrize(("pack", "zone"), [(bytes, 0), (gzip.compress, 2)])
def test_a_kernel_belongs_to_the_modules_around_its_launch(machine, pack, zone):
    log = power_log(machine, BASE, 3, zone_hours=zone)
    result = machine.report(log, "--regions", machine.write("trace.json.gz", pack(trace())))
    assert {path: region["joules"] for path, region in result.regions.items()} == near(
        {
            "Net_0": 70,
            "Net_0/Linear_0": 20,
            "Net_0/Linear_0/gemm": 20,
            "Net_0/add": 10,
            "Net_0/Linear_1": 40,
            "Net_0/Linear_1/gemm": 40,
            "backward": 60,
            "backward/Net_0": 60,
            "backward/Net_0/Linear_0": 60,
            "backward/Net_0/Linear_0/gemm": 60,
            "adam": 8,
        }
    )
    net = result.regions["Net_0"]
    assert (net["count"], net["phase"], net["module_type"]) == (1, "forward", "Net")
    assert result.regions["adam"]["phase"] == "kernel"


def test_a_trace_without_kernels_gives_the_modules_time_on_the_host(machine):
    result = machine.report(
        power_log(machine, BASE, 3), "--regions", machine.write("t.json", trace(MODULES))
    )
    assert result.regions["Net_0/Linear_1"]["seconds"] == near(0.002)


@pytest.mark.asan
@pytest.mark.parametrize(
    ("content", "start", "words"),
    [
        (trace()[:-40], BASE, "cannot be read as a profiler trace"),
        (trace([]), BASE, "no events"),
        (trace(), BASE + 10**6, "no time zone"),
    ],
    ids=["cut", "empty", "elsewhen"],
)
def test_a_trace_that_cannot_be_used_is_refused(machine, content, start, words):
    regions = machine.write("t.json", content)
    assert words in machine.refusal("report", power_log(machine, start, 3), "--regions", regions)


@needs_data
@pytest.mark.parametrize(
    ("name", "count", "microseconds", "under_linear"),
    [
        ("h100-bert.json.gz", 60, 307.2, 197.6),
        ("mi300-forward-backward.json.gz", 168, 992.0, None),
        ("vllm-graph-replay.json.gz", 425, 10_674.5, None),
        ("a100-no-modules.json.gz", 79, 10_692, 0),
        ("old-categories.json", 30, 48, 0),
    ],
)
def test_real_traces(machine, name, count, microseconds, under_linear):
    path = DATA / "traces" / name
    content = json.loads(gzip.decompress(path.read_bytes()) if ".gz" in name else path.read_bytes())
    starts = [row["ts"] for row in content["traceEvents"] if row.get("cat", "").lower() == "kernel"]
    first = int(content.get("baseTimeNanoseconds", 0) / 1e9 + min(starts) / 1e6)
    log = power_log(machine, first - 1, int((max(starts) - min(starts)) / 1e6) + 4)
    regions = machine.report(log, "--regions", path)["regions"]
    kernels = [region for region in regions if region["phase"] == "kernel"]
    assert sum(region["count"] for region in kernels) == count
    assert sum(region["seconds"] for region in kernels) * 1e6 == pytest.approx(
        microseconds, abs=0.06
    )
    if under_linear is not None:
        linear = sum(region["seconds"] for region in regions if region["module_type"] == "Linear")
        assert linear * 1e6 == pytest.approx(under_linear, abs=0.06)
    if "backward" in name:
        assert any(region["phase"] == "backward" and region["module_type"] for region in regions)


def test_with_several_gpus_it_asks_which_one_ran_the_kernels(machine):
    rows = [f"{BASE + tick / 10}, {gpu}, 200 W" for tick in range(31) for gpu in range(2)]
    log = machine.write("log.csv", "\n".join(["timestamp, index, power.draw [W]", *rows, ""]))
    arguments = [log, "--regions", machine.write("trace.json", trace())]
    assert "trace-several-gpus" in machine.report(*arguments).codes
    chosen = machine.report(*arguments, "--devices", "gpu:1")
    assert "trace-several-gpus" not in chosen.codes
    assert chosen.regions["Net_0"]["joules"] == near(70)


def test_kernels_whose_long_names_differ_only_at_the_end_stay_apart(machine):
    events = [event("kernel", "k" * 3000 + str(n), 1000 + 100 * n, 100) for n in range(2)]
    arguments = [power_log(machine, BASE, 3), "--regions", machine.write("t.json", trace(events))]
    assert len(machine.report(*arguments).regions) == 2
    tables = machine.call("report", *arguments).stdout.partition("warning:")[0]
    assert max(map(len, tables.splitlines())) < 130


@pytest.mark.parametrize("device", [0, 2])
def test_a_trace_that_names_its_gpu_is_charged_for_that_one(machine, device):
    rows = [f"{BASE + n / 10}, {gpu}, {200 + 10 * gpu} W" for n in range(31) for gpu in range(4)]
    log = machine.write("log.csv", "\n".join(["timestamp, index, power.draw [W]", *rows, ""]))
    events = [event("kernel", "gemm", 1000, 1000, device=device)]
    result = machine.report(log, "--regions", machine.write("trace.json", trace(events)))
    assert result.regions["gemm"]["devices"] == {f"gpu:{device}": near(200 + 10 * device)}
    assert result.regions["gemm"]["joules"] == near(200 + 10 * device)
    assert "trace-several-gpus" not in result.codes


def test_gpu_energy_goes_to_the_python_function_that_launched_the_work(machine):
    calls = [
        ("a.py(1): main", 1000, 900),
        ("a.py(5): forward", 1001, 8),
        ("a.py(9): backward", 1019, 6),
        ("<built-in method item of Tensor object at 0x7f>", 1040, 850),
    ]
    events = [*EVENTS, *(event("python_function", *call) for call in calls)]
    machine.write(
        "trace.json", json.dumps({"baseTimeNanoseconds": BASE * 10**9, "traceEvents": events})
    )
    result = machine.report(power_log(machine, BASE, 3), "--regions", "trace.json")
    joules = {name: entry["joules"] for name, entry in result.functions.items()}
    waiting = "<built-in method item of Tensor object>"
    assert joules == near({"main": 138, "forward": 70, "backward": 60, waiting: 0})
    assert (result["gpu_function"], result.functions["forward"]["line"]) == ("launching", 5)


@pytest.mark.parametrize("ending", ["]", ","])
def test_any_chrome_trace_gives_regions(machine, ending):
    def at(kind, seconds, **more):
        return {"ph": kind, "ts": (BASE + seconds) * 10**6, "pid": 1, "tid": 1} | more

    events = [
        at("B", 1, name="outer"),
        at("X", 2, name="inner", dur="1000000"),
        at("i", 2, name="moment"),
        at("E", 4),
        at("b", 5, name="fetch", cat="net", id="0x1"),
        at("b", 6, name="send", cat="net", id2={"local": "0x2"}),
        at("e", 7, name="fetch", cat="net", id="0x1"),
        at("e", 7.5, name="send", cat="net", id2={"local": "0x2"}),
    ]
    machine.write("trace.json", json.dumps(events)[:-1] + ending)
    result = machine.report(power_log(machine, BASE, 8), "--regions", "trace.json")
    joules = {path: region["joules"] for path, region in result.regions.items()}
    assert joules == near({"outer": 600, "outer/inner": 200, "fetch": 400, "send": 300})


def test_a_trace_that_counts_from_the_machines_start_fits_only_a_recording(machine):
    write_recording(machine.folder / "run", [(4, [], 100)])
    machine.write("trace.json", json.dumps([event("", "work", BEGIN / 1000 + 1000, 2000)]))
    assert machine.report("run", "--regions", "trace.json").regions["work"]["joules"] == near(280)
    log = power_log(machine, BASE, 3)
    assert "baseTimeNanoseconds" in machine.refusal("report", log, "--regions", "trace.json")

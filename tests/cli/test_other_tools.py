import csv
import gzip
import re

import pytest
from pytest import approx  # noqa: PT013

import samples
from harness import DATA, near, needs_data

pytestmark = pytest.mark.asan

EA2P_OPTIONS = ["--log-unit", "Wh"]


def by_path(result, key="joules"):
    return {path: region[key] for path, region in result.regions.items()}


def test_zeus_windows_nest_and_are_not_summed(machine):
    result = machine.report(machine.write("log.csv", samples.ZEUS))
    assert by_path(result) == approx({"epoch": 1000, "epoch/step": 700, "eval": 200})
    assert (result["joules"], result.joules("gpu:2")) == approx((1200, 250))
    assert result.regions["epoch/step"]["error_joules"] is None


def test_zeus_windows_that_say_little_are_flagged(machine):
    rows = "start_time,window_name,elapsed_time,gpu0_energy\n0,a,2,200\n1,b,3,300\n9,c,0.01,0.0\n"
    result = machine.report(machine.write("log.csv", rows))
    assert by_path(result) == approx({"a": 200, "b": 300, "c": 0})
    assert {"rows-overlap", "zero-windows", "gap"} <= set(result.codes)
    assert not result.regions["c"]["resolved"]


@needs_data
def test_a_real_zeus_log(machine):
    path = DATA / "power-limit/windows-a40-resnet50-gpu0-1-2-3.csv"
    rows = list(csv.DictReader(path.read_text().splitlines()))
    regions = machine.report(path)["regions"]
    assert {region["name"]: region["devices"]["gpu:3"] for region in regions} == approx(
        {row["window_name"]: float(row["gpu3_energy"]) for row in rows}
    )


def test_ea2p_counts_no_domain_twice(machine):
    result = machine.report(machine.write("energy_report.csv", samples.EA2P), *EA2P_OPTIONS)
    assert (result["measured_joules"], result["estimated_joules"]) == approx((324, 10.8))
    assert by_path(result) == approx({"torch.fit": 111.6, "torch.predict": 223.2})
    assert [d["id"] for d in result["devices"] if not d["in_total"]] == [
        "cpu:0/core",
        "cpu:0/uncore",
        "platform",
    ]
    assert (result["seconds"], result["complete"]) == (6, True)


def test_ea2p_needs_its_unit_and_a_plausible_one(machine):
    name = machine.write("energy_report.csv", samples.EA2P)
    assert "--log-unit" in machine.refusal("report", name, "--unit", "Wh")
    for wrong in ("J", "kWh"):
        assert "not plausible" in machine.refusal("report", name, "--log-unit", wrong)
    config = machine.write("config_energy.json", '{"energy_unit": "Wh"}')
    assert machine.report(name, "--config", config)["measured_joules"] == approx(324)


def test_ea2p_of_older_versions_and_of_xeons(machine):
    rows = "Project Name,Datetime,energy_cpu,energy_memory,Total Elapsed CPU Time (sec),Package\n"
    result = machine.report(
        machine.write("old.csv", rows + "x,03/14/2024 12:00:02,90,10,2,a\n"), "--log-unit", "J"
    )
    assert (result.joules("cpu:0"), result["measured_joules"]) == approx((90, 100))


def test_ea2p_ranks_that_share_a_machine_count_once(machine):
    name = machine.write("mpi.csv", samples.EA2P_MPI)
    assert "--ranks-per-node" in machine.refusal("report", name, *EA2P_OPTIONS)
    result = machine.report(name, *EA2P_OPTIONS, "--ranks-per-node", 2)
    assert (result["joules"], result.joules("node1/gpu:0"), result["seconds"]) == approx(
        (324, 144, 2)
    )


def test_gatorch_layers_lie_within_the_model_and_have_no_times(machine):
    result = machine.report(machine.write("ga.csv", samples.GATORCH))
    assert result["joules"] == approx(25.5)
    assert by_path(result)["Net_forward/conv_forward"] == approx(6)
    assert by_path(result, "count")["Net_forward/relu_forward"] == 4
    assert by_path(result, "self_joules")["Net_forward"] == approx(2.5)
    assert (result["seconds"], result["devices"][0]["mean_watts"]) == (None, None)
    assert set(by_path(result, "seconds").values()) == {None}
    assert not re.search(r"\d m?s\b", result.text)
    assert "no times" in machine.refusal("report", "ga.csv", "--format", "trace")


def test_gatorch_layers_stand_for_a_model_that_missed_them(machine):
    rows = ",a_forward,a_backward,Net_forward,Net_backward\n0,1,5,2,0.1\n"
    result = machine.report(machine.write("ga.csv", rows))
    assert (result["joules"], "rows-overlap" in result.codes) == (approx(7), True)


def test_codecarbon_keeps_each_runs_last_row_and_takes_the_pue_out(machine):
    result = machine.report(machine.write("emissions.csv", samples.CODECARBON))
    assert (result["measured_joules"], result["estimated_joules"]) == approx((3 * 2880, 3 * 792))
    assert by_path(result) == approx({"demo": 3672, "other": 7344})
    assert (result["seconds"], result["complete"], "footprint" in result) == (20, True, False)
    assert "likely" not in result.text


def test_codecarbon_rows_that_lost_their_empty_cells(machine):
    short = samples.codecarbon({}).replace(",,,", ",")
    assert machine.report(machine.write("emissions.csv", short))["joules"] == approx(3672)


def test_codecarbon_tasks_all_count(machine):
    tasks = samples.codecarbon(
        {"task_name": "load"},
        {"task_name": "train", "timestamp": "2024-03-14T12:00:20"},
        first=["task_name"],
        without=["pue", "wue"],
    )
    result = machine.report(machine.write("tasks.csv", tasks))
    assert by_path(result) == approx({"load": 5508, "train": 5508})
    assert "pue-unknown" in result.codes


def test_codecarbon_runs_at_the_same_time_are_flagged(machine):
    result = machine.report(machine.write("e.csv", samples.codecarbon({}, {"run_id": "b"})))
    assert (result["joules"], "rows-overlap" in result.codes) == (approx(7344), True)


def test_codecarbon_columns_that_shifted_are_refused(machine):
    shifted = samples.codecarbon({"cpu_energy": 42.5})
    assert "line 2" in machine.refusal("report", machine.write("e.csv", shifted))


def with_semicolons(text):
    rows = csv.reader(text.splitlines())
    return "".join(
        ";".join(re.sub(r"^(\d+)\.(\d)", r"\1,\2", cell) for cell in row) + "\n" for row in rows
    )


@pytest.mark.parametrize(
    "text", [samples.ZEUS, samples.EA2P, samples.GATORCH, samples.CODECARBON], ids=range(4)
)
def test_a_table_saved_another_way_gives_the_same_result(machine, text):
    clean = machine.report(machine.write("clean.csv", text), *EA2P_OPTIONS)
    header, body = text.split("\n", 1)
    for saved in (
        with_semicolons(text),
        f"My results\n\n{header.upper()}\n\n{body}\n\n".replace("\n", "\r\n"),
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        gzip.compress(text.encode()),
        text.replace("03/14/2024", "14.03.2024").replace("2024-03-14T", "14/03/2024 "),
    ):
        result = machine.report(machine.write("saved.csv", saved), *EA2P_OPTIONS)
        assert (result["joules"], result["seconds"]) == (approx(clean["joules"]), clean["seconds"])


def write_pygpuenergy(machine, **knobs):
    names = ("gpu_metrics_20240314_120000.csv", "gpu_records_0.json", "t0.txt")
    return [
        machine.write(f"gpu_logs/{name}", content)
        for name, content in zip(names, samples.pygpuenergy(**knobs), strict=True)
    ]


@pytest.mark.parametrize("zone_hours", [0, -8, 5.5])
def test_pygpuenergy_records_find_their_place_in_any_zone(machine, zone_hours):
    files = write_pygpuenergy(machine, zone_hours=zone_hours)
    for paths in (["gpu_logs"], files[:1], files[1:2], files):
        result = machine.report(*paths)
        assert (result["joules"], by_path(result)) == (near(1400), {"fit": near(900, 2)})


def test_pygpuenergy_records_of_a_later_use_are_not_applied(machine):
    log, *_ = write_pygpuenergy(machine)
    older = (machine.folder / log).read_text().replace("2024/03/14", "2024/03/13")
    assert not machine.report(
        machine.write("gpu_logs/gpu_metrics_20240313_120000.csv", older)
    ).regions
    assert list(machine.report("gpu_logs").regions) == ["fit"]


def test_pygpuenergy_in_a_zone_that_cannot_be_told(machine):
    write_pygpuenergy(machine, zone_hours=1, seconds=1000, start=50)
    assert "--utc-offset" in machine.refusal("report", "gpu_logs")
    assert by_path(machine.report("gpu_logs", "--utc-offset", "+01:00"))["fit"] == near(900, 2)


def write_gpu_profiling(machine, name="train", milliseconds=1500):
    for run in (1, 2):
        machine.write(f"csv/{name}/power/log{run}.csv", "200.00 W\n" * 151 + "50.00 W\n" * 50 + "5")
        machine.write(f"csv/{name}/memory/log{run}.csv", f"{run}64 MiB\n" * 190)
    machine.write(
        f"output/{name}_profile.txt",
        "Run, Average Power (Watts), Memory Allocation (MiB), Time (Milliseconds)\n"
        f"1, 162.5, 164, {milliseconds}\n2, 162.5, 264, {milliseconds}\n"
        "Average Power Consumption Through 2 run(s): (162.50 ± 0) W\n",
    )


@pytest.mark.parametrize(
    "path", ["csv/train", "csv", ".", "csv/train/power", "output/train_profile.txt"]
)
def test_gpu_profiling_runs_and_their_cool_down(machine, path):
    write_gpu_profiling(machine)
    result = machine.report(path)
    assert (result["joules"], result["seconds"], len(result["runs"])) == (near(651.5), 4, 2)
    assert by_path(result) == {"program": near(600, 2), "cool-down": near(50, 15)}
    assert result.devices["gpu:0"]["peak_memory_bytes"] == 264 * 2**20
    assert "interval-assumed" in result.codes


def test_gpu_profiling_that_sampled_more_slowly_than_it_asked(machine):
    write_gpu_profiling(machine, milliseconds=3000)
    assert "interval-too-short" in machine.report("csv").codes
    assert machine.report("csv", "--interval", "20ms")["joules"] == near(1303)
    write_gpu_profiling(machine, "other")
    assert "2 programs" in machine.refusal("report", "csv")


def test_gpu_profiling_with_an_empty_log(machine):
    write_gpu_profiling(machine)
    machine.write("csv/train/power/log2.csv", "")
    result = machine.report("csv")
    assert (result["joules"], result["complete"]) == (near(325.75), False)


def test_codecarbon_whose_tasks_reset_the_duration(machine):
    rows = samples.codecarbon(
        {"scale": 0.5, "duration": 5.0, "ram_power": 7.2},
        {"duration": 2.0, "ram_power": 7.2},
        first=["ram_power"],
    )
    result = machine.report(machine.write("e.csv", rows))
    assert (result["joules"], result["seconds"]) == approx((3672, 10))


@pytest.mark.parametrize(
    ("text", "cut", "joules"), [(samples.ZEUS, 4, 1000), (samples.EA2P, 18, 111.6)], ids=range(2)
)
def test_a_last_row_that_is_cut_is_skipped(machine, text, cut, joules):
    result = machine.report(machine.write("cut.csv", text[:-cut]), *EA2P_OPTIONS)
    assert (result["joules"], "rows-skipped" in result.codes) == (approx(joules), True)


@pytest.mark.parametrize(
    "text",
    [
        samples.ZEUS + "1710417610.0,b,10.0,3000.5,1.5,2.5\n",
        samples.EA2P.replace(",4.0,", ",1,4.0,"),
    ],
    ids=range(2),
)
def test_a_row_with_another_device_is_refused(machine, text):
    assert "has more" in machine.refusal("report", machine.write("a.csv", text), *EA2P_OPTIONS)


def test_a_spreadsheets_total_does_not_double_ea2p(machine):
    name = machine.write(
        "e.csv", samples.EA2P + "Total,,0.018,0.0015,0.15,0.03,0.06,0.003,6.0,,,\n"
    )
    assert machine.report(name, *EA2P_OPTIONS)["measured_joules"] == approx(324)

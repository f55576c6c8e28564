"""Logs of loggers other than nvidia-smi, and the awkward files in tests/logs."""

from pathlib import Path

import log_samples as samples
import pytest

from harness import near

pytestmark = pytest.mark.asan

LOGS = Path(__file__).parents[1] / "logs"


@pytest.mark.parametrize(
    ("call", "seconds", "joules", "warning"),
    [
        ("unit-in-name.csv", 10, {"platform": 500}, None),
        ("cpu-and-gpu-watts.csv", 10, {"cpu:0": 300, "gpu:0": 700}, None),
        ("watts-heading.csv", 10, {"gpu:0": 600, "gpu:1": 800}, None),
        ("gpu-z.txt", 10, {"gpu:0": 400}, None),
        ("relative-nanoseconds.csv", 10, {"platform": 1000}, None),
        ("monotonic-microseconds.csv", 10, {"platform": 1000}, None),
        ("column-per-gpu.csv --columns time,power,power", 10, {"gpu:0": 2000, "gpu:1": 2500}, None),
        ("header-says-milliwatts.csv --columns time,power", 10, {"gpu:0": 40}, None),
        ("pace-changes.csv", 630, {"gpu:0": 63000}, None),
        ("node-above-5kw.csv --columns time,,,power", 100, {"platform": 510000}, None),
        ("laptop-false-readings.csv", 10, {"gpu:0": 100}, "readings-rejected"),
        ("nul-block.csv.gz", 40, {"gpu:0": 4000}, "rows-skipped"),
        (
            "codecarbon-empty-energy.csv",
            1100,
            {"gpu:0": 110000, "cpu:0": 33000, "ram:0": 11000},
            "rows-skipped",
        ),
        ("codecarbon-interval-twice.csv", 16, {"gpu:0": 1600, "cpu:0": 930, "ram:0": 310}, None),
        ("energibridge.csv", 2, {"cpu:0": 40}, None),
        ("power-gadget.csv", 5, {"cpu:0": 40}, None),
        ("tegrastats.log", 10, {"platform": 60}, None),
        ("turbostat.txt --interval 1s", 5, {"cpu:0": 60, "ram:0": 10}, None),
        ("perf-stat.txt", 20, {"cpu:0": 1200.5, "ram:0": 100}, None),
        ("mlperf-spl.txt", 10, {"platform": 800}, None),
    ],
)
def test_an_awkward_log_gives_its_energy(machine, call, seconds, joules, warning):
    name, *options = call.split()
    result = machine.report(LOGS / name, *options)
    assert (result["seconds"], result.counted) == (near(seconds), near(joules))
    assert result["joules"] == near(sum(joules.values()))
    assert set(result.codes) - {"cpu-estimated", "ram-estimated"} == {warning} - {None}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("unquoted-decimal-comma.csv --columns time,power", "3 cells in place of 2"),
        ("bare-milliwatts.csv", "Give its unit"),
        ("times-cut-to-minutes.csv", "too coarse"),
        ("codecarbon-increments.csv", "less energy than an earlier row"),
    ],
)
def test_an_ambiguous_log_is_refused_with_the_cause(machine, call, words):
    name, *options = call.split()
    assert words in machine.refusal("report", LOGS / name, *options)


def test_regions_in_another_zone_need_it_stated_where_several_fit(machine):
    files = (LOGS / "local-time.csv", "--regions", LOGS / "local-time-regions.csv")
    assert "--utc-offset" in machine.refusal("report", *files)
    (region,) = machine.report(*files, "--utc-offset", "+01:00").regions.values()
    assert region["joules"] == near(1_440_000, 1.5)


def test_regions_are_moved_into_the_only_zone_that_fits(machine):
    machine.write("log.csv", samples.POWERJOULAR)
    machine.write("r.csv", "name,start,end\nfit,2024-03-14T06:30:01Z,2024-03-14T06:30:03Z\n")
    assert machine.report("log.csv", "--regions", "r.csv").regions["fit"]["joules"] == near(261.5)


def test_a_spreadsheet_drops_the_time_of_midnight(machine):
    machine.write("log", "time,power_w\n14.03.2024,5\n14.03.2024 00:01,5\n14.03.2024 00:02,5\n")
    result = machine.report("log")
    assert (result["joules"], result.codes) == (near(600), [])


def test_german_headings(machine):
    header = "Datum;Zeit;CPU-Gesamt-Leistungsaufnahme [W];GPU-Leistung [W];GPU-Leistungsgrenze [W]"
    rows = "".join(f"14.03.2024;10:00:0{second};30,5;200,25;350\n" for second in range(5))
    assert machine.report(machine.write("log", f"{header}\n{rows}")).counted == near(
        {"cpu:0": 122, "gpu:0": 801}
    )


def test_columns_settle_whether_points_group_thousands(machine):
    machine.write("log", "time;power_w\n0;1.200\n1;1.200\n")
    assert "decimals or thousands" in machine.refusal("report", "log")
    assert machine.report("log", "--columns", "time,power")["joules"] == near(1.2)
    assert machine.report("log", "--columns", "time,power_kW")["joules"] == near(1200)
    machine.write("log", "time;power_w\n0.5;1.200\n1.5;1.200\n")
    assert machine.report("log")["joules"] == near(1.2)


@pytest.mark.parametrize(
    ("heading", "cells", "joules"),
    [
        ("power (mW)", (5000, 5000, 5000), 10),
        ("Power [kW]", (1.5, 1.5, 1.5), 3000),
        ("energy_uj", (7_000_000, 9_000_000, 11_000_000), 4),
        ("Energy (Wh)", (1.25, 1.26, 1.27), 72),
        ("energy delta [J]", (5, 6, 7), 18),
    ],
)
def test_a_heading_gives_the_unit(machine, heading, cells, joules):
    rows = "".join(f"{second},{cell}\n" for second, cell in enumerate(cells, 1))
    machine.write("log.csv", f"time [s],{heading}\n{rows}")
    assert machine.report("log.csv")["joules"] == near(joules)


@pytest.mark.parametrize(
    ("head", "row", "watts"),
    [
        ("time,GPU (W),CPU (W)", "{t},{wobble},50", 250),
        ("timestamp,CPU (%),GPU (%),Power (W)", "{t},10,{wobble},100", 100),
        ("epoch,timestamp,gpu_power_w", "{s},{t},100", 100),
        ("index,timestamp,power_w", "{s},{t},100", 100),
        ("timestamp,name,power_w", "{t},{phase},100", 100),
        ("timestamp,name,power_w", "{t},left,100\n{t},right,50", 150),
        ("time,socket,domain,power_w", "{t},0,package,100\n{t},1,package,50\n{t},1,dram,5", 155),
        ("time,a_act_power,a_aprt_power,b_act_power,b_aprt_power", "{t},100,120,100,120", 200),
        ("time,PSU1 Input Power (W),PSU1 Output Power (W)", "{t},200,180", 200),
        ("time,gpu_power_w,gpu1_power_w,gpu2_power_w", "{t},300,100,200", 300),
        ("time,cpu_power_w,package_0_w,package_1_w", "{t},100,40,60", 100),
        ("time,intel-rapl:0 (W),intel-rapl:0:0 (W),intel-rapl:1 (W)", "{t},50,30,50", 100),
        (
            "time,GPU Core Power [W],Total Board Power (TBP) [W],CPU Package Power [W]",
            "{t},150,260,50",
            310,
        ),
        ("time,cores_w,uncore_w,dram_w", "{t},20,5,3", 28),
        ("time,power_w,energy_j", "{t},100,{t}", 100),
        ("time,power_w,delta_power_w", "{t},100,1", 100),
        ("time,Energy (watt-hours)", "{t},{s}", 1800),
        ("time,Energy (kW h)", "{t},0.{s:03}", 1800),
        ("time,power,unit", "{t},1.2,kW", 1200),
        ("time,power\nms,mW", "{ms},900", 0.9),
        ("Time,ENERGY.Power,ENERGY.Voltage", "{t},100,230", 100),
        ("", "{t} RAM 1/2MB (lfb 1x4MB) GPU {wobble}/99 CPU 1000/311 SOC 800/932", 2),
        ("", "{t} RAM 1/2MB (lfb 1x4MB) VDD_GPU 9mW/9mW/9mW VIN 20000mW/10140mW/20280mW", 20),
    ],
)
def test_headings_mean_what_their_authors_meant(machine, head, row, watts):
    rows = [
        row.format(
            s=s, t=1710000000 + 2 * s, ms=2000 * s, wobble=199 + s * 2 // 21, phase="ab"[s // 16]
        )
        for s in range(31)
    ]
    result = machine.report(machine.write("log", "\n".join([head, *rows, ""])))
    assert (result["seconds"], result["joules"], result.codes) == (60, near(60 * watts), [])


def test_parts_that_may_overlap_are_not_silently_left_out(machine):
    machine.write("log", "time,gpu_left_w,gpu_right_w,cpu_w\n0,200,100,50\n1,200,100,50\n")
    assert "--columns" in machine.refusal("report", "log")


@pytest.mark.parametrize(
    ("block", "joules"),
    [("150\t20\n" * 5, 1700), ("150\t20\n100\t15\n50\t5\n", 340)],
    ids=["summaries", "packages"],
)
def test_turbostats_rows_below_one_header(machine, block, joules):
    machine.write("log", f"PkgWatt\tRAMWatt\n{block}" * 2)
    assert machine.report("log", "--interval", "1s")["joules"] == near(joules)


def test_perf_by_die(machine):
    machine.write("log", samples.PERF_SOCKETS.replace(",S0,", ",S0-D0,").replace(",S1,", ",S0-D1,"))
    assert machine.report("log")["joules"] == near(163)


def test_a_spreadsheets_total_row_is_no_reading(machine):
    machine.write("log.csv", "note,time,power_w\na,1,5\nb,2,5\nc,3,5\nTotal,6,15\n")
    assert machine.report("log.csv")["joules"] == near(10)


def test_a_point_among_decimal_commas_may_group_thousands(machine):
    machine.write("log.csv", "time;load;power_mw\n0;1,5;50.000\n1;1,5;50.000\n")
    assert "decimals or thousands" in machine.refusal("report", "log.csv")


def test_unnamed_devices_that_take_turns_are_not_averaged(machine):
    rows = "".join(f"{second},{watts}\n" for second in range(41) for watts in (250, 60))
    machine.write("log.csv", "time,power\n" + rows)
    assert "--gpu-count 2" in machine.refusal("report", "log.csv")
    assert machine.report("log.csv", "--gpu-count", "2")["joules"] == near(12_400)


def test_energy_without_a_unit_or_that_does_not_rise_is_refused(machine):
    machine.write("log.csv", "time,energy\n0,1\n1,2\n2,3\n")
    assert "--log-unit" in machine.refusal("report", "log.csv")
    assert machine.report("log.csv", "--log-unit", "Wh")["joules"] == near(7200)
    machine.write("log.csv", "time,energy_j\n0,5\n1,4\n2,5\n3,4\n4,5\n")
    assert "does not keep rising" in machine.refusal("report", "log.csv")


def steady_log(machine, header, *rows, time=str):
    lines = "".join(f"{time(second)},{row}\n" for second in range(11) for row in rows)
    return machine.write("log.csv", f"{header}\n{lines}")


@pytest.mark.parametrize(
    ("header", "rows", "watts"),
    [
        ("Inlet (W),Outlet 1 (W),Outlet 2 (W)", ["210,100,100"], 210),
        ("device,gpu_power_w,cpu_power_w", ["cuda:0,100,50", "cuda:1,100,50"], 250),
        ("package,cpu_power_w", ["-,60", "0,30", "1,30"], 60),
        ("outlet,power_w", ["1,100", "2,110"], 210),
        ("gpu,power_w", ["0,100", "1,110", "total,210"], 210),
        ("CPU Package Power [W],APU STAPM [W],GPU ASIC Power [W]", ["25,24,25"], 25),
        ("CPU Package Power [W],IGPU Power [W]", ["60,5"], 60),
        ("CPU Package Power (SMU) [W],CPU Core Power [W]", ["130,90"], 130),
        ("cpu_power,package_power", ["70,100"], 100),
        ("w,h,power", ["640,480,100"], 100),
        ("Total Power,CPU Power,GPU Power", ["5,0,0"], 5),
        ("Power (W),Total (kWh)", ["100,3.25"], 100),
        ("ENERGY.Power,ENERGY.Total", ["100,3.25"], 100),
    ],
)
def test_each_watt_counts_once(machine, header, rows, watts):
    log = steady_log(machine, "time," + header, *rows)
    assert machine.report(log)["joules"] == near(10 * watts)


@pytest.mark.parametrize(
    "time",
    [
        "20240314_1000{:02}".format,
        "2024-03-14_10-00-{:02}".format,
        "Mar 14 10:00:{:02}".format,
        lambda second: f"{1710410400 + second:.18e}",
        lambda second: f"{(59 + (55 + second) // 60) % 60:02}:{(55 + second) % 60:02}.5",
    ],
)
def test_more_spellings_of_times(machine, time):
    assert machine.report(steady_log(machine, "time,power_w", "7", time=time))["joules"] == near(70)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("time,raw_power_w,smoothed_power_w\n0,5,5\n1,5,5\n", "may overlap"),
        ("time;power_w\n0;950\n1;1.050\n2;980\n", "decimals or thousands"),
        ("time;power_w\n0;0\n1;1.050\n2;1.200\n", "decimals or thousands"),
        ("size,time_s,avg_power_w,energy_j\n1,10,9,90\n2,20,9,180\n", "separate runs"),
        (
            "time,power_w\n"
            + "".join(f"{t},5\n" for t in (*range(100055, 100060), *range(100100, 100105))),
            "without colons",
        ),
    ],
)
def test_a_table_that_could_mean_two_things_is_refused(machine, content, words):
    assert words in machine.refusal("report", machine.write("log.csv", content))


def test_perfs_summary_of_its_intervals_is_not_added_to_them(machine):
    rows = [f"  {second}.000000000  100.00 Joules power/energy-pkg/" for second in (1, 2)]
    summary = ["  200.00 Joules power/energy-pkg/", "  2.000000000 seconds time elapsed", ""]
    assert machine.report(machine.write("log", "\n".join(rows + summary)))["joules"] == near(200)


def test_a_column_of_remarks_leaves_turbostats_sum_alone(machine):
    machine.write("plain", samples.TURBOSTAT)
    machine.write("noted", samples.TURBOSTAT.replace("\n", "\tnote\n"))
    assert machine.report("noted")["joules"] == machine.report("plain")["joules"]


def test_a_failed_first_reading_is_a_gap(machine):
    machine.write("log.csv", "time,power_w\n0,N/A\n1,5\n2,5\n3,5\n")
    assert machine.report("log.csv").codes == ["gap"]


def test_a_device_that_misses_much_of_a_short_log_has_a_gap(machine):
    machine.write("log.csv", "time,gpu0_w,gpu1_w\n0,5,\n1,5,5\n2,5,5\n3,5,5\n")
    assert machine.report("log.csv").codes == ["gap"]


def test_an_empty_column_of_devices_tells_none_apart(machine):
    rows = "".join(f"{second},,{watts}\n" for second in range(9) for watts in (30, 200))
    assert "in turn" in machine.refusal(
        "report", machine.write("log", "time,device,power_w\n" + rows)
    )


@pytest.mark.parametrize(
    ("content", "joules"),
    [
        ("time,Power\xa0in\xa0kW\n0,2\n1,2\n", 2000),
        ("time,power_w\n3/14/2024 1:00:00\u202fPM,2\n3/14/2024\xa01:00:01 PM,2\n", 2),
        ("Datum;Zeit;Leistung [W]\n14.03.2024;12:00;2\n14.03.2024;12:01;2\n", 120),
        ("Zeit (Minuten);Grafikkarte [W];Prozessor [W]\n0;2;1\n1;2;1\n", 180),
        ("date,energy_kWh\n2024-03-15,7\n2024-03-14,5\n", 7.2e6),
        (" 1\u2019200.50 Joules power/energy-pkg/\n 20.0 seconds time elapsed\n", 1200.5),
        (
            "".join(f" {n},000000000 2,50 Joules power/energy-pkg/\n" for n in (1, 2)),
            5,
        ),
        (samples.POWERMETRICS.replace("ANE Power", "512 ms elapsed\nANE Power"), 26),
        ("$ sudo turbostat --show PkgWatt\n1\t2\t3\n" + samples.TURBOSTAT, 259),
    ],
    ids=range(9),
)
def test_more_ways_of_saving(machine, content, joules):
    result = machine.report(machine.write("log", content))
    assert (result["joules"], result.codes) == (near(joules), [])


def test_a_cut_figure_is_not_taken_whole(machine):
    cut = samples.POWERMETRICS[: samples.POWERMETRICS.rindex("6500 mW") + 4]
    assert machine.report(machine.write("log", cut))["joules"] == near(19.5)
    rows = "".join(f"{1710417609 - second},{5009.5 - second}\n" for second in range(9))
    result = machine.report(machine.write("log", f"time,energy_j\n{rows}1710417600,50"))
    assert (result["joules"], result.codes) == (near(8), ["rows-skipped"])


def test_dates_that_may_be_days_or_months_apart_need_their_order(machine):
    machine.write("log", "date,power_w\n" + "".join(f"01/0{n}/2024,1\n" for n in (1, 2, 3)))
    assert "--date-order" in machine.refusal("report", "log")
    assert machine.report("log", "--date-order", "month-first")["joules"] == near(2 * 86400)

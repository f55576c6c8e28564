import gzip
from datetime import datetime, timedelta

import pytest

import samples
from harness import DATA, near, needs_data

pytestmark = pytest.mark.asan

START = datetime(2024, 1, 2, 23, 59, 55)
SMI = "%Y/%m/%d %H:%M:%S.%f"


def rows(stamp=SMI, gpus=1, count=101):
    """Ten seconds across midnight, in which GPU n draws 100.25 * (n + 1) W."""
    for step in range(count):
        for gpu in range(gpus):
            time = START + timedelta(milliseconds=100 * step + 2 * gpu)
            yield stamp(time) if callable(stamp) else time.strftime(stamp), gpu, 100.25 * (gpu + 1)


def log(stamp=SMI, gpus=1):
    lines = [f"{time}, {gpu}, {watts:.2f} W" for time, gpu, watts in rows(stamp, gpus)]
    return "\n".join(["timestamp, index, power.draw [W]", *lines, ""])


@pytest.fixture
def report(machine):
    def read(content, *options, status=0):
        (machine.folder / "log.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        if status:
            return machine.call("report", "log.csv", *options, status=status).stderr
        return machine.report("log.csv", *options)

    return read


@needs_data
@pytest.mark.parametrize(
    ("name", "options", "joules", "seconds", "gpus"),
    [
        ("a100-query.csv", [], 1775, 16.7, [0]),
        ("8gpu-own-header.csv", [], 3964, 8, range(8)),
        ("epoch-no-header.csv", ["--columns", "time,gpu,power"], 89207, 298, [1]),
        ("8xh100-dmon-no-header.csv", [], 382957, 269, range(8)),
        ("table-in-a-loop.log", [], 1001250, 8010, [0]),
        ("mi325x-amd-smi.csv", [], 13760, 70, [0]),
        ("power-only.txt", ["--interval", "1s"], 675.1, 18, [0]),
        ("no-header-no-time.log", ["--interval", "1s"], 5203, 15, [0]),
        ("h100-dmon.txt", ["--interval", "1s"], 2535, 4, [0]),
    ],
)
def test_real_logs(machine, name, options, joules, seconds, gpus):
    result = machine.report(DATA / "logs" / name, *options)
    assert (result["measured_joules"], result["seconds"]) == (near(joules), near(seconds))
    assert list(result.devices) == [f"gpu:{gpu}" for gpu in gpus]
    if options:
        assert options[0] in machine.refusal("report", DATA / "logs" / name)


@needs_data
def test_a_real_log_of_one_sample(machine):
    assert "one sample has no energy" in machine.refusal(
        "report", DATA / "logs/h100-every-field.csv"
    )


def without_header(text):
    return "".join(line for line in text.splitlines(True) if not line.startswith("#"))


def as_csv(text):
    return "".join(", ".join(line.split()) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    ("content", "codes"),
    [
        (samples.DMON, []),
        (as_csv(samples.DMON), []),
        (without_header(samples.DMON), ["columns-inferred"]),
        (as_csv(without_header(samples.DMON)), ["columns-inferred"]),
        (samples.SMI_TABLES, []),
        (samples.SMI_TABLES.replace("\n", "\r\n").encode("utf-16"), []),
        (samples.AMD_SMI, []),
    ],
    ids=range(7),
)
def test_the_other_forms_of_log(report, content, codes):
    result = report(content)
    assert [result.joules("gpu:0"), result.joules("gpu:1")] == pytest.approx([1000, 400])
    assert (result.devices["gpu:0"]["peak_temperature_celsius"], result.codes) == (61, codes)


def test_dmon_with_the_time_of_day_alone_goes_on_past_midnight(report):
    lines = "".join(
        f"{time} 0 50 40\n" for time in ("23:59:58", "23:59:59", "00:00:00", "00:00:01")
    )
    assert report("#Time gpu pwr gtemp\n" + lines)["joules"] == pytest.approx(150)


def test_dmon_without_power_is_not_mistaken_for_it(report):
    lines = "".join(f"20240314, 12:00:0{n}, 0, 97, 40, 0, 0, 0, 0\n" for n in range(5))
    assert "--columns" in report(lines, status=1)
    assert "no power column" in report("# gpu sm mem\n0 97 40\n", status=1)


def test_a_table_without_power_is_a_gap(report):
    result = report(
        samples.SMI_TABLES.replace(samples.smi_table(2), samples.smi_table(2, ("N/A", "100W")))
    )
    assert (result.joules("gpu:0"), result.joules("gpu:1")) == pytest.approx((500, 400))
    assert not result["complete"]


def test_units_tell_the_columns_of_a_log_without_a_header(report):
    lines = "".join(f"{time}, {gpu}, 74, {watts:.2f} W, 9 %\n" for time, gpu, watts in rows(gpus=2))
    assert report(lines).joules("gpu:1") == pytest.approx(2005)
    assert "--columns" in report(lines.replace("9 %", "300.00 W"), status=1)


def test_a_decimal_comma_is_not_taken_for_a_separator(report):
    assert report("36,40 W\n" * 11, "--interval", "1s")["joules"] == pytest.approx(364)
    assert report("36,40 W;74\n" * 11, "--interval", "1s")["joules"] == pytest.approx(364)
    assert "--columns" in report("36,40 W, 74\n" * 11, "--interval", "1s", status=1)


def test_energy_spent_at_no_utilization_is_idle(report):
    devices = report(samples.DMON).devices.values()
    assert [(d["low_utilization_joules"], d["low_utilization_seconds"]) for d in devices] == [
        (0, 0),
        (near(400), 4),
    ]
    assert report(log()).devices["gpu:0"]["low_utilization_joules"] is None


def test_repeated_readings_all_count(report):
    result = report("timestamp, power.draw [W]\n" + "".join(f"{n / 10}, 300\n" for n in range(21)))
    assert result["joules"] == pytest.approx(600)
    assert (result["seconds"], result["complete"], result.codes) == (2, True, [])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", ",,\n\n"),
        lambda text: text.rstrip("\n"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
        lambda text: text.upper(),
        lambda text: gzip.compress(text.encode("utf-16")),
        lambda text: text.replace(", ", "\t"),
        lambda text: text.replace(", ", ";").replace(".25", ",25").replace(".50", ",5"),
        lambda text: "\n".join(
            ",".join(f'"{c}"' for c in line.split(", ")) for line in text.splitlines()
        ),
        lambda text: "Power\nRun 7, node 3\n\n" + text,
        lambda text: text.replace("\n2", "\ntimestamp, index, power.draw [W]\n2"),
        lambda text: text.replace("100.25 W", "100250 mW").replace("200.50 W", "0.2005 kW"),
    ],
)
def test_a_log_saved_another_way_gives_the_same_result(report, change):
    result = report(change(log(gpus=2)))
    assert [result.joules(name) for name in ("gpu:0", "gpu:1")] == pytest.approx([1002.5, 2005])
    assert (result["complete"], result.codes) == (True, [])


@pytest.mark.parametrize(
    "stamp",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S.%f+08:00",
        "%d.%m.%Y %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%y %I:%M:%S.%f %p",
        "%a %b %d %H:%M:%S.%f %Y",
        lambda time: f"{time.timestamp():.3f}",
        lambda time: f"{time.timestamp() * 1000:.0f}",
    ],
)
def test_times_in_any_common_spelling(report, stamp):
    assert report(log(stamp))["joules"] == pytest.approx(1002.5)


def test_gpus_told_apart_only_by_timing_all_count(report):
    lines = "".join(f"{time}, {watts}\n" for time, _, watts in rows(gpus=3))
    result = report("timestamp, power.draw [W]\n" + lines)
    assert result["joules"] == pytest.approx(6015)
    assert result.codes == ["gpus-inferred"]


def test_gpus_that_may_be_interleaved_are_not_guessed(report):
    content = "power.draw [W]\n" + "100\n300\n" * 11
    assert "--gpu-count 2" in report(content, "--interval", "1s", status=1)
    assert report(content, "--interval", "1s", "--gpu-count", "2")["joules"] == pytest.approx(4000)


@pytest.mark.parametrize("column", ["uuid", "pci.bus_id", "pci.bus", "name"])
def test_gpus_named_without_an_index(report, column):
    lines = "".join(f"{time}, card-{gpu}, {watts}\n" for time, gpu, watts in rows(gpus=2))
    assert report(f"timestamp, {column}, power.draw\n{lines}").joules("gpu:1") == pytest.approx(
        2005
    )


@pytest.mark.parametrize("cut", [6, 7, 10, 20])
def test_a_last_line_that_is_cut_is_dropped(report, cut):
    result = report(log()[:-cut])
    assert result["joules"] == pytest.approx(1002.5 * 0.99)
    assert result.codes == ["rows-skipped"]


def test_rows_joined_by_a_missing_newline_do_not_lose_the_run(report):
    lines = log().splitlines(keepends=True)
    lines[50] = lines[50].rstrip()
    assert report("".join(lines))["joules"] == pytest.approx(1002.5)


def test_an_unavailable_reading_is_a_gap_and_never_zero(report):
    result = report("timestamp, power.draw\n0, 50\n1, 50\n2, [N/A]\n3, 50\n4, 50\n")
    assert (result["joules"], result.devices["gpu:0"]["gap_seconds"]) == (pytest.approx(100), 2)
    assert "line 4" in result.text


def test_a_column_that_the_card_does_not_support_is_passed_over(report):
    content = (
        "timestamp, power.draw, power.draw.instant\n0, [Not Supported], 5\n1, [Not Supported], 5\n"
    )
    assert report(content)["joules"] == pytest.approx(5)


def test_a_clock_that_steps_changes_nothing_or_is_a_gap(report):
    def stepped(by):
        return "timestamp, power.draw\n" + "".join(
            f"{9000 + n + by * (n > 5)}, 20\n" for n in range(11)
        )

    assert report(stepped(-3600))["joules"] == pytest.approx(200)
    forward = report(stepped(3600))
    assert (forward["joules"], forward["complete"]) == (pytest.approx(180), False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("timestamp, utilization.gpu [%]\n0, 5\n", "no power column"),
        ("timestamp, power.draw\n", "no power readings"),
        ("timestamp, power.draw\n0, [N/A]\n1, [N/A]\n", "no power readings"),
        ("timestamp, power.draw\n0, 5\n", "one sample has no energy"),
        ("power.draw [W]\n5\n6\n", "--interval"),
        ("1, 0, 5\n2, 0, 5\n", "--columns"),
        ("timestamp, power.draw\nnoon, 5\nlater, 5\n", "line 2 has 'noon'"),
        ('timestamp, power.draw\n0, "1,234"\n1, 5\n', "decimals or thousands"),
        ("timestamp, power.draw\n3, 5\n2, 5\n1, 5\n0, 5\n", "Sort"),
        ("timestamp, power.draw\n0, 5 %\n1, 5 %\n", "not W"),
        (gzip.compress(log().encode())[:-30], "cut short"),
        (b"PK\x03\x04\x14\0", "spreadsheet"),
        (log().encode("utf-16-le"), "without a byte-order mark"),
        ("x" * 2_000_000, "1 MiB"),
    ],
    ids=range(15),
)
def test_a_log_that_cannot_give_energy_says_why(report, content, words):
    assert words in report(content, status=1)


def test_a_damaged_index_does_not_make_another_gpu(report):
    result = report(log().replace(", 0, ", ", #REF!, ", 1))
    assert (list(result.devices), result.codes) == (["gpu:0"], ["rows-skipped"])


def test_a_second_header_with_other_columns_is_refused(report):
    assert "line 103" in report(log() + "timestamp, power.limit [W], power.draw [W]\n", status=1)


def test_readings_that_share_a_time_all_count(report):
    lines = "".join(f"{n // 4}, 0, {100 if n % 4 in (0, 3) else 300}\n" for n in range(44))
    assert report("timestamp, index, power.draw\n" + lines)["joules"] == pytest.approx(2000)


def test_one_backdated_row_does_not_stretch_the_log(report):
    times = [*range(10, 15), 3, *range(16, 21)]
    assert report("timestamp, power.draw\n" + "".join(f"{t}, 9\n" for t in times))["seconds"] == 10


def test_one_card_in_two_logs_counts_once(machine):
    for name in ("a.csv", "b.csv"):
        (machine.folder / name).write_text(
            "timestamp, uuid, power.draw\n0, GPU-7f, 9\n1, GPU-7f, 9\n"
        )
    assert machine.report("a.csv", "b.csv")["joules"] == pytest.approx(9)
    assert "would replace" in machine.call("report", "a.csv", "--json", "a.csv", status=1).stderr


def test_readings_above_the_first_header_count(report):
    assert report(samples.DMON.split("\n", 2)[2])["joules"] == pytest.approx(1400)


def test_times_that_are_not_seconds(report):
    def log_of(heading, times):
        return f"{heading},power.draw\n" + "".join(f"{time},100\n" for time in times)

    assert report(log_of("time [ms]", range(0, 10_001, 100)))["joules"] == pytest.approx(1000)
    assert "milliseconds" in report(log_of("time", range(0, 10_001, 100)), status=1)
    assert report(log_of("time", range(0, 10_001, 60))).codes == ["interval-assumed"]
    assert report(log_of("time", [20240314115959, 20240314120001]))["joules"] == pytest.approx(200)
    assert "days" in report(log_of("time", [45365.5 + n / 86400 for n in range(9)]), status=1)


@pytest.mark.parametrize(("column", "prefix"), [("uuid", "GPU-"), ("host", "")])
def test_cards_of_merged_logs_that_share_an_index(report, column, prefix):
    lines = "".join(f"{n},0.0,{prefix}a,300\n{n},0.0,{prefix}b,100\n" for n in range(11))
    assert report(f"timestamp,index,{column},power.draw\n{lines}")["joules"] == pytest.approx(4000)


def test_partitions_without_power_do_not_hide_their_card(report):
    lines = "".join(f"{n},0,0,300\n{n},0,1,N/A\n" for n in range(11))
    assert report(f"timestamp,gpu,xcp,power_usage\n{lines}")["joules"] == pytest.approx(3000)

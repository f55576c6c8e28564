import csv
import io
import json

import pytest

from fakes.gpus import Gpu, square_wave
from harness import Result, near

pytestmark = pytest.mark.asan

AWKWARD = 'a,"b"\nc é'


def table(machine, *arguments):
    text = machine.call("report", "--format", "csv", *arguments).stdout
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert {len(row) for row in rows} == {len(rows[0])}
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def test_labels_survive_in_the_recording_the_json_and_the_csv(machine):
    labels = {"note": AWKWARD, "empty": "", "sum": "=1+1", "rate": "-0.5", "equation": "a=b"}
    machine.run("-o", "out", *[f"--label={key}={value}" for key, value in labels.items()])
    assert machine.report("out")["labels"] == labels
    for row in table(machine, "out") + table(machine, "out", "--by", "device"):
        assert {key: row[f"label.{key}"] for key in labels} == labels | {"sum": "'=1+1"}


def test_sample_rows_add_up_and_their_power_is_their_mean(machine, sysfs):
    machine.gpus = [square_wave(lost=(0.9, 1.2)), Gpu(handle_error=999)]
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    result = machine.run("-o", "out", script="sleep 1.6")
    rows = table(machine, "out")
    for name, device in result.devices.items():
        read = [row for row in rows if row["device"] == name and row["joules"]]
        gaps = [row for row in rows if row["device"] == name and not row["joules"]]
        assert sum(float(row["joules"]) for row in read) == pytest.approx(device["joules"] or 0)
        assert sum(float(row["seconds"]) for row in gaps) == pytest.approx(device["gap_seconds"])
        for row in read:
            assert float(row["watts"]) * float(row["seconds"]) == pytest.approx(
                float(row["joules"])
            )
            assert row["method"] in ("counter", "power", "estimate")
    totals = {row["device"]: row for row in table(machine, "out", "--by", "device")}
    assert totals["gpu:1"]["joules"] == ""
    cpu = totals["cpu:0"]
    assert float(cpu["mean_watts"]) * float(cpu["seconds"]) == pytest.approx(float(cpu["joules"]))


def test_the_summary_keeps_measured_and_estimated_apart(machine):
    (machine.folder / "log.csv").write_text(
        "timestamp, power.draw [W]\n0, 1800\n1, 1800\n2, 1800\n"
    )
    assert machine.call("report", "log.csv", "--unit", "wh").stdout == (
        "joulemark: 2 s\n\n"
        "  device      energy   power  method  name\n"
        "  gpu:0     1.000 Wh  1800 W  power   NVIDIA GPU\n"
        "  measured  1.000 Wh  1800 W\n"
    )
    assert machine.report("log.csv", "--unit", "kWh")["joules"] == pytest.approx(3600)
    machine.gpus = [Gpu()]
    lines = machine.call("run", "sleep", "0.6").stderr.splitlines()
    totals = [
        line.split()[:2] for line in lines if line.startswith(("  meas", "  esti", "  total"))
    ]
    assert [(name, figure[0] == "~") for name, figure in totals] == [
        ("measured", False),
        ("estimated", True),
        ("total", True),
    ]


def test_a_report_can_be_narrowed_to_some_devices(machine):
    machine.gpus = [Gpu(), Gpu()]
    whole = machine.run("-o", "out")
    assert machine.report("out", "--devices", "gpu:1")["joules"] == whole.joules("gpu:1")
    assert "no device" in machine.call("report", "out", "--devices", "gpu:2", status=1).stderr


def test_json_replaces_its_file_and_follows_a_link(machine):
    (machine.folder / "real.json").write_text("old")
    (machine.folder / "result.json").symlink_to("real.json")
    assert machine.run(script="true") == Result((machine.folder / "real.json").read_text())
    assert not list(machine.folder.glob(".joulemark*"))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["missing"], 1, "No such file"),
        (["."], 1, "not a joulemark recording"),
        (["/dev/zero"], 1, "Save it to a file"),
        ([], 2, "needs PATH"),
        (["x", "--format", "xml"], 2, "text, json, csv"),
        (["x", "--format"], 2, "needs a value"),
    ],
)
def test_failures_exit_1_and_bad_usage_exits_2(machine, arguments, status, words):
    assert words in machine.call("report", *arguments, status=status).stderr


def test_a_config_file_sets_options_and_the_command_line_wins(machine):
    machine.gpus = [Gpu()]
    config = {
        "devices": ["gpu", "cpu"],
        "no_estimates": True,
        "labels": {"a": 1, "b": "x"},
        "unit": "Wh",
    }
    (machine.folder / "c.json").write_text(json.dumps(config), encoding="utf-16")
    result = machine.run("--label", "b=y", "--config", "c.json")
    assert list(result.devices) == ["gpu:0"]
    assert result["labels"] == {"a": "1", "b": "y"}
    assert " Wh " in result.text


def test_an_ea2p_config_file_works_as_it_is(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    (machine.folder / "c.json").write_text(
        '{"devices_list": "CPU, gpu", "sampling_freq": 0.25, "energy_unit": "kWh"}'
    )
    result = machine.run("--config", "c.json", "-o", "out", script="sleep 1.1")
    assert list(result.devices) == ["cpu:0"]
    assert " kWh " in result.text
    assert max(float(row["seconds"]) for row in table(machine, "out")) == near(0.25, 25)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "not valid JSON"),
        ('{"unit": "J",}', "line 1"),
        ("[1]", "JSON object"),
        ('{"devics": "gpu"}', "'devics' is not an option"),
        ('{"interval": {}}', "wrong type"),
        ('{"interval": 1, "sampling_freq": 2}', "same option"),
        ('{"labels": ' + "[" * 100_000 + "]" * 100_000 + "}", "wrong type"),
        (" \n" * 600_000, "1 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_config_file_is_named_with_the_cause(machine, content, words):
    (machine.folder / "c.json").write_text(content)
    message = machine.call("run", "--config", "c.json", "true", status=125).stderr
    assert "c.json" in message
    assert words in message

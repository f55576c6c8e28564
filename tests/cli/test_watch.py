import csv
import io
import os
import pty
import signal
import statistics

import pytest

from fakes.gpus import Gpu
from harness import Result, near


@pytest.mark.real_clock
def test_in_a_pipe_it_prints_lines_and_the_total_at_ctrl_c(machine):
    machine.gpus = [Gpu(watts=250)]
    process = machine.start("watch", "--interval", "300ms", "--json", "total.json")
    lines = [process.stdout.readline() for _ in range(9)]
    process.send_signal(signal.SIGINT)
    _, summary = process.communicate()
    assert process.returncode == 0
    assert [line.split()[2] for line in lines[:3]] == ["gpu:0", "cpu:0", "ram:0"]
    assert "2.0 GiB" in lines[0]
    assert "estimate" in lines[1]
    assert "\x1b" not in "".join(lines)
    assert "measured" in summary
    assert Result((machine.folder / "total.json").read_text()).watts("gpu:0") == near(250, 3)


@pytest.mark.real_clock
def test_csv_rows_give_the_power_of_their_stretch(machine):
    machine.gpus = [Gpu(watts=250)]
    options = ["--interval", "400ms", "--duration", "2s", "--format", "csv", "--label", "a=b"]
    out = machine.call("watch", "--devices", "gpu", "-o", "out", *options).stdout
    rows = list(csv.DictReader(io.StringIO(out)))
    assert len(rows) == 5
    assert statistics.median(float(row["watts"]) for row in rows) == near(250, 5)
    assert sum(float(row["joules"]) for row in rows) == near(machine.report("out")["joules"], 3)
    assert rows[0]["label.a"] == "b"


def test_on_a_terminal_it_redraws_one_table(machine):
    master, terminal = pty.openpty()
    machine.call("watch", "--interval", "200ms", "--duration", "0.6s", stdout=terminal)
    screen = os.read(master, 65536).decode()
    assert screen.count("device") == 3
    assert screen.count("\x1b[4F") == 2


@pytest.mark.asan
@pytest.mark.tsan
def test_it_ends_with_its_total_when_the_reader_leaves(machine):
    process = machine.start("watch", "--interval", "50ms")
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(20) == 0
    assert "estimated" in process.stderr.read()


@pytest.mark.real_clock
def test_csv_rows_show_a_gap_as_a_gap(machine):
    machine.gpus = [Gpu(watts=300, lost=(0.8, 1.9))]
    options = [
        "--interval",
        "500ms",
        "--duration",
        "2.5s",
        "--format",
        "csv",
        "--json",
        "total.json",
    ]
    rows = list(
        csv.DictReader(io.StringIO(machine.call("watch", "--devices", "gpu", *options).stdout))
    )
    total = Result((machine.folder / "total.json").read_text())
    assert sum(float(row["joules"] or 0) for row in rows) == near(total["joules"], 3)
    assert any(not row["joules"] for row in rows)

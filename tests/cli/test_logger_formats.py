"""Each logger's own format, however it was saved or garbled."""

import json

import log_samples as samples
import pytest

from harness import near

pytestmark = pytest.mark.asan

WATTS = {
    "HWINFO": {"cpu:0": 30.5, "gpu:0": 200.25},
    "GPU_Z": {"gpu:0": 200.5},
    "ENERGIBRIDGE": {"cpu:0": 30, "ram:0": 2, "gpu:0": 50},
    "POWER_GADGET": {"cpu:0": 36, "ram:0": 2},
    "POWERJOULAR": {"cpu:0": 30.5, "gpu:0": 100.25},
    "WALL_METER": {"platform": 250.5},
    "ROW_PER_DEVICE": {"cpu:0": 30.5, "gpu:0": 100.25},
    "DCGM": {"gpu:0": 250.5, "gpu:1": 100.25},
    "TEGRASTATS": {"platform": 14},
    "POWERMETRICS": {"platform": 6.5},
    "PERF_INTERVALS": {"cpu:0": 30.5, "ram:0": 2.25},
    "PERF_SOCKETS": {"cpu:0": 30.5, "cpu:1": 10.25},
    "TURBOSTAT": {"cpu:0": 60.5, "ram:0": 4.25},
    "SPL": {"platform": 250.5},
}

LINE_FORMATS = [
    "DCGM",
    "TEGRASTATS",
    "POWERMETRICS",
    "PERF_INTERVALS",
    "PERF_SOCKETS",
    "TURBOSTAT",
    "SPL",
]


def is_lines(text):
    return any(text == getattr(samples, name) for name in LINE_FORMATS)


SAVINGS = {
    "as written": str.encode,
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "with a title": lambda text: f"Power of my run\n\n{text}\n\n".encode("utf-8-sig"),
    "padded by a spreadsheet": lambda text: text.replace(
        "\n", ",,\n" if is_lines(text) else "\n"
    ).encode(),
    "from a web page": lambda text: (
        text.replace(" ", "\xa0") if is_lines(text) else text
    ).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", WATTS)
def test_each_loggers_parts_and_totals_count_once(machine, name, saving):
    (machine.folder / "log").write_bytes(SAVINGS[saving](getattr(samples, name)))
    result = machine.report("log", *(["--interval", "1s"] if name == "DCGM" else []))
    assert result.counted == near({device: 4 * watts for device, watts in WATTS[name].items()})
    assert (result["seconds"], result["joules"]) == (near(4), near(4 * sum(WATTS[name].values())))
    assert not result.codes


@pytest.mark.parametrize("name", LINE_FORMATS)
def test_a_garbled_line_at_either_end_is_never_lost_in_silence(machine, name):
    lines = getattr(samples, name).splitlines()
    options = ["--interval", "1s"] if name == "DCGM" else []
    edges = [number for number, line in enumerate(lines) if line]
    for number in {*edges[:5], *edges[-4:]}:
        line = lines[number]
        for at in range(0, len(line), len(line) // 5 + 1):
            garbled = [*lines[:number], f"{line[:at]}\ufffd{line[at:]}", *lines[number + 1 :], ""]
            machine.write("log", "\n".join(garbled))
            report = machine.start("report", "log", "--json", "-", *options)
            output, said = report.communicate(timeout=60)
            assert report.returncode in (0, 1), said
            if report.returncode == 0 and not (result := json.loads(output))["warnings"]:
                assert result["joules"] == near(4 * sum(WATTS[name].values())), garbled[number]


@pytest.mark.parametrize("name", ["HWINFO", "WALL_METER", "ROW_PER_DEVICE", "ENERGIBRIDGE"])
def test_the_newest_row_may_come_first(machine, name):
    header, *rows = getattr(samples, name).splitlines()[: 6 if name == "HWINFO" else None]
    result = machine.report(machine.write("log", "\n".join([header, *reversed(rows), ""])))
    assert (result["joules"], result.codes) == (near(4 * sum(WATTS[name].values())), [])

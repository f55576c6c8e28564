"""`report --requests`."""

import csv
import datetime
import io
import json

import pytest

from harness import DATA, ROOT, near, needs_data

pytestmark = pytest.mark.asan

BEGIN = 1_800_000_000
HEADER = "id,start,first_token,end,input_tokens,output_tokens"
# One request alone, and then two together: 300 W in prefills, 200 W in decoding, and else 50 W.
REQUESTS = [("a", 10, 12, 20, 1000, 81), ("b", 30, 34, 42, 1000, 81), ("c", 30, 34, 42, 1000, 81)]
JOULES = [2200, 1400, 1400]


def watts_at(time):
    prefills = any(start <= time < first for _, start, first, *_ in REQUESTS)
    return 300 if prefills else 200 if any(r[1] <= time < r[3] for r in REQUESTS) else 50


def write_log(machine, watts=watts_at, zone=0):
    def row(time):
        date = datetime.datetime.fromtimestamp(BEGIN + time + 3600 * zone, datetime.timezone.utc)
        return f"{date:%Y/%m/%d %H:%M:%S.%f}, {watts(time - 0.05)} W\n"

    rows = "".join(row(tenth / 10) for tenth in range(551))
    return machine.write("log.csv", "timestamp, power.draw [W]\n" + rows)


def rows_of(offset=BEGIN):
    return [
        ",".join(map(str, (name, *(time + offset for time in times), given, made)))
        for name, *times, given, made in REQUESTS
    ]


def report(machine, lines, *options, **log):
    machine.write("requests", "\n".join([*lines, ""]))
    return machine.report(write_log(machine, **log), "--requests", "requests", *options)


def joules_of(result):
    return [request["joules"] for request in result["requests"]]


@pytest.mark.parametrize("offset", [BEGIN, 0, BEGIN + 10, BEGIN - 7.5])
@pytest.mark.parametrize("zone", [0, -5])
def test_requests_get_their_energy_on_any_clock(machine, offset, zone):
    result = report(machine, [HEADER, *rows_of(offset)], zone=zone)
    serving = result["serving"]
    assert joules_of(result) == near(JOULES, 2)
    assert serving["joules_per_input_token"] == near(0.6, 3)
    assert serving["joules_per_output_token"] == near(3200 / 243, 3)
    assert (serving["idle_joules"], serving["method"]) == (near(33 * 50, 1), "attributed")
    assert [level["output_tokens_per_second"] for level in serving["by_concurrency"]] == near(
        [8.1, 13.5]
    )
    assert result.codes == ["requests-moved"] * (offset not in (0, BEGIN))
    assert "per output token" in result.text


def test_a_file_as_a_spreadsheet_saves_it(machine):
    lines = ["My benchmark", "", "ID;Start (s);First Token;End;Prompt Tokens;OutputTokens"]
    lines += [row.replace(",", ";").replace(";1000;", ";1.000;") + "\r" for row in rows_of()]
    result = report(machine, [*lines, "Total;70;80;104;3000;243"])
    assert (joules_of(result), result["serving"]["input_tokens"]) == (near(JOULES, 2), 3000)


def test_failed_and_cancelled_requests(machine):
    lines = [
        f"{HEADER},state",
        "a,10,12,20,1000,,cancelled",
        "x,15,,,1000,,",
        "y,31,,40,1000,0,503",
    ]
    result = report(machine, [*lines, *(row + ",done" for row in rows_of(0)[1:])])
    assert joules_of(result) == near([2200, 0, 0, 1400, 1400], 2)
    assert result["serving"]["states"] == {"done": 2, "failed": 2, "cancelled": 1}
    assert result["serving"]["joules_per_request"] == near(1400, 2)
    assert result["serving"]["joules_per_output_token"] == near(1600 / 162, 3)


def test_streams_that_were_cancelled_in_the_queue_cost_nothing(machine):
    lines = [f"{HEADER},state", *(row + ",200" for row in rows_of(0)), "x,13,,19,1000,,cancelled"]
    assert joules_of(report(machine, lines)) == near([*JOULES, 0], 2)


def test_a_log_of_weeks_keeps_short_requests_whole(machine):
    watts = [300 if 2 <= tenth % 50 < 12 else 60 for tenth in range(3000)]
    rows = "".join(f"{tenth / 10},{value}\n" for tenth, value in enumerate(watts))
    machine.write("log.csv", f"time,gpu_power_W\n{rows}1000000,60\n1000000.1,60\n")
    lines = [f"{n},{5 * n + 0.1},{5 * n + 0.2},{5 * n + 1.1},100,40" for n in range(1, 59)]
    machine.write("requests.csv", "\n".join([HEADER, *lines, "late,999999,,1000000,,,", ""]))
    result = machine.report("log.csv", "--requests", "requests.csv")
    assert result["serving"]["joules_per_request"] == near(300, 3)


def test_a_request_outside_the_readings_has_no_figure(machine):
    result = report(machine, [HEADER, *rows_of(0), "late,500,501,510,10,10"])
    assert joules_of(result) == [*(near(joules, 2) for joules in JOULES), None]
    assert result["serving"]["joules_per_request"] == near(5000 / 3, 2)
    assert result.codes == ["requests-outside"]


def test_readings_of_another_gpu_are_unresolved(machine):
    result = report(machine, [HEADER, *rows_of()], watts=lambda _: 50)
    assert (result["serving"]["resolved"], result.codes) == (False, ["requests-unseen"])


def test_a_warm_up_that_is_not_in_the_file_is_no_requests_energy(machine):
    result = report(
        machine, [HEADER, *rows_of()], watts=lambda t: 280 if 1 < t < 6 else watts_at(t)
    )
    assert (joules_of(result), result.codes) == (near(JOULES, 2), ["idle-busy"])


def vllm_result(zone=0):
    date = datetime.datetime.fromtimestamp(BEGIN + 46 + 3600 * zone, datetime.timezone.utc)
    return {
        "date": f"{date:%Y%m%d-%H%M%S}",
        "model_id": "m",
        "start_times": [*(7000 + request[1] for request in REQUESTS), 0.0],
        "ttfts": [2, 4, 4, 0.0],
        "itls": [*[[0.1] * 80] * 3, []],
        "input_lens": [1000] * 4,
        "output_lens": [81, 81, 81, 0],
        "errors": ["", "", "", "refused"],
    }


def test_the_detailed_result_of_vllm(machine):
    result = report(machine, [json.dumps(vllm_result(2))], zone=2)
    assert joules_of(result) == near([*JOULES, 0], 2)
    assert result["serving"]["models"]["m"]["count"] == 4


def test_csv_keeps_text_as_text_and_can_be_read_again(machine):
    report(machine, [HEADER, *rows_of()[:2], rows_of()[2].replace("c", '"=c,d"')])
    out = machine.call("report", "log.csv", "--requests=requests", "--by=request").stdout
    assert [row["id"] for row in csv.DictReader(io.StringIO(out))] == ["a", "b", "'=c,d"]
    assert joules_of(report(machine, [out])) == near(JOULES, 2)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["id,start,end", "a,1,2"], "no header with start, end and output_tokens"),
        ([HEADER, *(f"{n},{n},{n},{n + 1},1,9" for n in range(20))], "whole seconds"),
        ([HEADER], "has no requests"),
        ([HEADER, "a,10,0.2,20,1,1"], "not the wait for it"),
        ([HEADER, "a,10,,3,1,1"], "ends before it starts"),
        ([HEADER, "a,10,11,12,1,2.5"], "'2.5' in place of a number of tokens"),
        ([HEADER + ",cached_tokens", "a,10,11,12,1,2,3"], "more cached tokens"),
        ([HEADER + ",state", "a,10,11,12,1,2,odd"], "has the state 'odd'"),
        ([HEADER, "a,9000,9001,9002,1,2"], "lies within the readings"),
        (['{"date": "20270115-080000", "completed": 3}'], "--save-detailed"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(machine, lines, words):
    machine.write("requests", "\n".join([*lines, ""]))
    assert words in machine.refusal("report", write_log(machine), "--requests", "requests")


def test_a_golden_recording_has_its_requests(machine):
    requests = machine.report(ROOT / "tests/golden/v2-requests")["requests"]
    keys = "id", "model", "state", "input_tokens", "cached_tokens", "output_tokens"
    assert [tuple(request[key] for key in keys) for request in requests] == [
        ("a", "m", "done", 100, 20, 51),
        ("b", "m", "failed", None, 0, None),
        ("c", "m", "unfinished", 7, 0, None),
    ]
    assert requests[0]["joules"] == near(350, 5)


@needs_data
@pytest.mark.parametrize("offset", [0, 10])
@pytest.mark.parametrize(
    "file", sorted(DATA.glob("serving/*/requests.csv")), ids=lambda f: f.parent.name
)
def test_the_sample_cases(machine, file, offset):
    def moved(line):
        cells = line.split(",")
        return ",".join([cells[0], *(c and str(float(c) + offset) for c in cells[1:4]), *cells[4:]])

    header, *lines = file.read_text().splitlines()
    machine.write("requests.csv", "\n".join([header, *map(moved, lines), ""]))
    result = machine.report(file.with_name("nvidia-smi.csv"), "--requests", "requests.csv")
    assert result["serving"]["resolved"]
    assert result["serving"]["clock_offset_seconds"] == pytest.approx(-offset, abs=2)
    if (truth := file.with_name("truth.csv")).exists():
        true = [float(row["joules"]) for row in csv.DictReader(truth.read_text().splitlines())]
        ours = joules_of(result)
        assert sum(ours) == near(sum(true), 0.1)
        assert sum(abs(a - b) for a, b in zip(ours, true, strict=True)) <= 0.04 * sum(true)

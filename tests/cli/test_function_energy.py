"""How recorded stacks share the energy, on recordings whose truth is known."""

import csv
import io
import json
import random
from collections import Counter

import pytest

from fakes.stack_runs import BEGIN, PROCESS, StackLines, write_recording
from harness import ROOT, near

pytestmark = pytest.mark.asan

JOIN = ["main", "/usr/lib/python3/threading.py:join"]


def report(machine, stays, lines=None, devices="gpu"):
    write_recording(machine.folder / "run", stays, lines)
    return machine.report("run", "--devices", devices)


def own(result):
    return {
        name: entry["self_joules"]
        for name, entry in result.functions.items()
        if entry["self_joules"] > 0.01
    }


def test_short_calls_get_their_own_power_and_callers_their_sum(machine):
    chance = random.Random(1)
    kinds = [
        (0.02, ["main", "step", "a"], 300),
        (0.05, ["main", "step", "b"], 180),
        (0.13, ["main", "c"], 70),
    ]
    stays = chance.choices(kinds, k=300)
    truth = Counter()
    for seconds, frames, watts in stays:
        truth.update(dict.fromkeys(frames, seconds * watts))
    result = report(machine, stays)
    assert {name: result.functions[name]["joules"] for name in truth} == near(dict(truth), 5)
    assert result.functions["step"]["self_joules"] == 0
    assert all(result.functions[name]["resolved"] for name in truth)
    assert "running or waiting" in result.text


def test_a_function_that_calls_itself_counts_once(machine):
    result = report(machine, [(2, ["walk", "walk", "walk"], 100), (2, ["walk"], 100)])
    assert (result.functions["walk"]["joules"], result.functions["walk"]["seconds"]) == (
        near(400),
        near(4),
    )


def blurred_loop(machine, second):
    """300 calls of 20 ms at 300 W take turns with others at 80 W, and are seen as py-spy would."""
    chance = random.Random(2)
    lines, seen = StackLines(), 0
    for call in range(600):
        end = call // 2 * (0.02 + second) + 0.02 + call % 2 * second
        end = round(end + chance.expovariate(400) - 0.0025, 6)
        lines.stay(seen, end - seen, ["main", "ab"[call % 2]])
        seen = end
    return report(machine, [(0.02, [], 300, 0), (second, [], 80, 0)] * 300, lines)


def test_a_steady_loop_of_short_calls_is_not_blurred_by_sampling(machine):
    found = blurred_loop(machine, 0.04).functions
    assert (found["a"]["joules"], found["b"]["joules"]) == (near(1800, 4), near(960, 6))


def test_calls_that_keep_step_with_the_sensor_share_by_time_and_say_so(machine):
    result = blurred_loop(machine, 0.03)
    hot = result.functions["a"]
    assert (hot["by_time"], hot["resolved"]) == (True, False)
    assert abs(hot["joules"] - 1800) < 3 * hot["error_joules"]
    assert result.functions["main"]["resolved"]
    assert "by time" in result.text


def test_cpu_energy_goes_to_threads_that_run(machine):
    lines = StackLines()
    lines.stay(0, 6, ["idle"], cpus=0, thread=101)
    lines.stay(0, 2, ["worker"], thread=102)
    lines.stay(2, 2, [], cpus=3, thread=103)  # A library's pool, which works for `multiply`.
    lines.stay(2, 2, ["other"], cpus=0.9, thread=102)
    stays = [(2, ["parse"], 0), (2, ["multiply"], 0), (2, ["sleep"], 0, 0)]
    result = report(machine, stays, lines, "cpu")
    assert own(result) == near(
        {"parse": 40, "worker": 40, "multiply": 80 * 4 / 4.9, "other": 80 * 0.9 / 4.9}
    )
    assert result["outside_functions_joules"] == near(80)


def test_readings_of_cpu_time_that_span_several_calls_are_told_apart(machine):
    chance = random.Random(3)
    stays = [(chance.choice([0.01, 0.02, 0.03]), [name], 0, 0) for name in ["spin", "nap"] * 200]
    running = [
        frames == ["spin"] for seconds, frames, *_ in stays for _ in range(round(100 * seconds))
    ]
    lines = StackLines()
    for first in range(0, len(running), 4):
        lines.stay(first / 100, 0.04, [], cpus=sum(running[first : first + 4]) / 4)
    result = report(machine, stays, lines, "cpu")
    assert result.functions["spin"]["joules"] == near(0.4 * sum(running), 3)
    assert result.functions["nap"]["joules"] < 0.02 * sum(running)


def test_samples_of_running_stacks_tell_bursts_from_the_waits_between_them(machine):
    lines = StackLines()
    for turn in range(400):
        lines.stay(turn / 100, 0.003, ["spin"], cpus=0)
        lines.stay(turn / 100 + 0.003, 0.007, ["nap"], cpus=0)
    for reading in range(200):
        lines.stay(reading / 50, 0.02, [], cpus=0.3)
    lines.add("r", PROCESS, PROCESS, BEGIN + 1_000_000, 3_000_000, 1, 900_000)
    result = report(machine, [(4, [], 0, 0)], lines, "cpu")
    assert result.functions["spin"]["joules"] == near(40 * 1.2, 3)
    assert result.functions["nap"]["joules"] < 1


def test_gpu_energy_passes_over_threads_that_only_stand_by(machine):
    lines = StackLines()
    lines.stay(0, 6, ["monitor", "/usr/lib/python3/threading.py:wait"], cpus=0, thread=101)
    lines.stay(0, 2, ["prefetch"], thread=102)
    lines.stay(2, 2, ["infer"], cpus=0, thread=102)
    lines.process(200, 1)
    lines.stay(0, 6, ["load"], process=200)
    starved = ["/site-packages/torch/dataloader.py:next", "/usr/lib/python3/queue.py:get"]
    result = report(
        machine, [*[(0.5, ["train"], 300, 0)] * 4, (2, JOIN, 200, 0), (2, starved, 50, 0)], lines
    )
    assert own(result) == near({"train": 600, "infer": 400, "get": 100}, 2)


def test_of_threads_that_sleep_for_long_the_innermost_gets_the_gpu(machine):
    lines = StackLines()
    lines.stay(0, 5, ["daemon"], cpus=0, thread=101)
    lines.stay(1, 2, ["work"], cpus=0, thread=102)
    result = report(machine, [(4, ["poll"], 100, 0)], lines)
    assert own(result) == near({"work": 200, "poll": 200}, 2)


@pytest.mark.parametrize("sign", ["gpu:0", "*", "join"])
def test_gpu_energy_goes_to_the_process_that_uses_it(machine, sign):
    lines = StackLines()
    lines.process(200, 1)
    lines.stay(0, 2, ["rank"], process=200)
    lines.add(*(("j", PROCESS, BEGIN, 2_000_000) if sign == "join" else ("g", 200, sign)))
    assert own(report(machine, [(2, ["launcher"], 100, 0)], lines)) == near({"rank": 200})


def test_time_without_stacks_goes_to_the_programs_name(machine):
    result = report(machine, [(1, [], 100), (1, ["f"], 100)])
    assert own(result) == near({"[python]": 100, "f": 100})
    assert (result.codes, result.functions["f"]["resolved"]) == (["functions-incomplete"], False)


@pytest.mark.parametrize(
    ("ending", "codes"), [("t\t100\t10", []), ("s\t99\t0\n", ["functions-incomplete"])]
)
def test_a_cut_or_damaged_file_keeps_what_came_before(machine, ending, codes):
    folder = write_recording(machine.folder / "run", [(1, ["f"], 100)])
    with (folder / "run-1/stacks").open("a") as file:
        file.write(ending)
    result = machine.report("run", "--devices", "gpu")
    assert (own(result), result.codes) == (near({"f": 100}), codes)


def test_a_name_stays_text_in_a_csv(machine):
    write_recording(machine.folder / "run", [(1, ["=cmd()"], 100)])
    rows = csv.DictReader(io.StringIO(machine.call("report", "run", "--by", "function").stdout))
    assert [(row["name"], float(row["joules"])) for row in rows] == [("'=cmd()", near(140))]


def test_diff_names_the_functions_that_gained_and_lost(machine):
    for name, (slow, fast) in {"old": (2, 4), "new": (5, 2)}.items():
        stays = [
            (seconds, [f"/{name}/a.py:{function}"], 100)
            for function, seconds in (("same", 3), ("slow", slow), ("fast", fast))
        ]
        write_recording(machine.folder / name, stays)
    machine.call("report", "old", "--json", "old.json")
    lines = [
        " ".join(line.split())
        for line in machine.call("diff", "old.json", "new").stdout.splitlines()
    ]
    first = lines.index("by function:") + 1
    assert lines[first : first + 3] == [
        "slow a.py 280.0 J 700.0 J +150.0% more",
        "fast a.py 560.0 J 280.0 J -50.0% less",
        "",
    ]
    compared = json.loads(machine.call("diff", "old", "new", "--json", "-").stdout)["comparisons"]
    assert compared[0]["functions"][0]["self_change_joules"] == near(420)


def test_the_golden_recording_with_stacks_opens(machine):
    result = machine.report(ROOT / "tests/golden/v2-stacks")
    assert result.functions["spin"]["joules"] == near(132, 3)
    assert not result.codes

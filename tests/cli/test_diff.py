import json

import pytest

import samples
from fakes.gpus import Gpu
from harness import ROOT, near

pytestmark = pytest.mark.asan


def windows(machine, name, **joules):
    rows = "".join(f"{10 * n},{key},10,{value}\n" for n, (key, value) in enumerate(joules.items()))
    return machine.write(name, "start_time,window_name,elapsed_time,gpu0_energy\n" + rows)


def diff(machine, *arguments, status=0):
    done = machine.call("diff", "--json", "-", *arguments, status=status)
    (comparison,) = json.loads(done.stdout)["comparisons"]
    return comparison | {
        "text": done.stderr,
        "regions": {r["path"]: r for r in comparison["regions"]},
    }


def test_whole_and_by_region(machine):
    old = windows(machine, "old.csv", load=100, train=800, gone=100)
    result = diff(machine, old, windows(machine, "new.csv", load=90, train=960, added=50))
    assert result["energy"]["change"] == near(0.1)
    assert result["energy"]["detectable"] is None
    changes = {path: region["change"] for path, region in result["regions"].items()}
    assert changes == {"load": near(-0.1), "train": near(0.2), "added": None, "gone": None}
    assert "+20.0%" in result["text"]


@pytest.mark.parametrize(
    ("new", "status"),
    [
        ({"a": 525, "b": 525, "tiny": 1.05}, 0),
        ({"a": 400, "b": 400, "tiny": 2}, 0),
        ({"a": 530, "b": 530, "tiny": 1}, 3),
        ({"a": 400, "b": 600, "tiny": 1}, 3),
    ],
)
def test_the_limit_holds_for_the_whole_and_for_regions_that_matter(machine, new, status):
    old = windows(machine, "old.csv", a=500, b=500, tiny=1)
    result = diff(
        machine, old, windows(machine, "new.csv", **new), "--fail-above", "5%", status=status
    )
    assert ("above the limit" in result["text"]) == bool(status)


def test_a_json_result_stands_for_its_recording(machine):
    for name, watts in (("old", 200), ("new", 300)):
        machine.gpus = [Gpu(watts=watts)]
        machine.call("run", "-o", name, "--json", f"{name}.json", "sleep", "0.6")
    from_json = diff(machine, "old.json", "new.json", "--fail-above", "5%", status=3)
    assert from_json["energy"]["change"] == pytest.approx(
        diff(machine, "old", "new")["energy"]["change"]
    )
    assert "not compared" in from_json["text"]
    assert "would replace" in machine.refusal("diff", "old.json", "new.json", "--json", "new.json")


def test_missing_energy_does_not_pass_for_a_saving(machine):
    old = machine.write("old.log", samples.DMON)
    new = machine.write("new.log", samples.DMON.replace("1    100", "1      -"))
    assert "hide an increase" in machine.refusal("diff", old, new, "--fail-above", "5%")
    assert diff(machine, old, new)["warnings"][0]["code"] == "devices-differ"
    assert (
        diff(machine, old, new, "--fail-above", "5%", "--devices", "gpu:0")["energy"]["change"] == 0
    )


def test_a_measurement_is_not_compared_with_an_estimate(machine):
    machine.call("run", "-o", "guess", "sleep", "0.1")
    assert "no measured energy" in machine.refusal(
        "diff", "guess", windows(machine, "new.csv", a=1)
    )


@pytest.mark.parametrize(
    ("content", "options", "status", "words"),
    [
        ("{}", [], 1, "cannot be read as a result"),
        ('{"schema": 1, "joules": ', [], 1, "cannot be read as a result"),
        ('{"schema": 2}', [], 1, "Upgrade"),
        ("", ["--fail-above", "0.05"], 2, "such as 5%"),
        ("", ["third"], 2, "OLD and NEW"),
    ],
)
def test_bad_input(machine, content, options, status, words):
    name = machine.write("a.json", content)
    assert words in machine.refusal("diff", name, name, *options, status=status)


def test_a_command_that_failed_does_not_pass_for_a_saving(machine):
    machine.gpus = [Gpu()]
    machine.call("run", "--json", "old.json", "sleep", "0.6")
    machine.call("run", "--json", "new.json", "false", status=1)
    assert "failed" in machine.refusal("diff", "old.json", "new.json", "--fail-above", "5%")


def test_commands_of_benches_pair_by_name_first(machine):
    for file, names in (("old.json", "ab"), ("new.json", "ca")):
        machine.call("bench", "-r1", "--json", file, "-n", names[0], "-n", names[1], "true", "true")
    comparisons = json.loads(machine.call("diff", "old.json", "new.json", "--json", "-").stdout)
    assert [c["old"][-1] + c["new"][-1] for c in comparisons["comparisons"]] == ["bc", "aa"]


def test_the_golden_result_of_version_1_opens(machine):
    result = diff(machine, *[ROOT / "tests/golden/result-v1.json"] * 2)
    assert result["energy"]["old"]["mean"] == pytest.approx(303.429562)
    assert result["regions"]["step"]["old"]["mean"] == pytest.approx(301.941108)


def test_the_golden_bench_of_version_1_opens(machine):
    golden = ROOT / "tests/golden/bench-v1.json"
    found = json.loads(machine.call("diff", golden, golden, "--json", "-").stdout)["comparisons"]
    assert [change["energy"]["old"]["mean"] for change in found] == pytest.approx(
        [135.418865, 207.969427]
    )
    assert all(change["energy"]["low"] < 0 < change["energy"]["high"] for change in found)

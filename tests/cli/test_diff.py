import json
import shlex
import sys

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
    step = result["regions"]["step"]
    assert (step["old"]["mean"], step["per"]) == (pytest.approx(301.941108 / 8), "tokens")


def test_the_golden_bench_of_version_1_opens(machine):
    golden = ROOT / "tests/golden/bench-v1.json"
    found = json.loads(machine.call("diff", golden, golden, "--json", "-").stdout)["comparisons"]
    assert [change["energy"]["old"]["mean"] for change in found] == pytest.approx(
        [135.418865, 207.969427]
    )
    assert all(change["energy"]["low"] < 0 < change["energy"]["high"] for change in found)


def bench_of(machine, name, *totals):
    """A bench whose runs are the golden result, with these joules."""
    result = json.loads((ROOT / "tests/golden/result-v1.json").read_text()) | {"regions": []}
    runs = [
        {"counted": True, "recording": None, "result": result | {"measured_joules": joules}}
        for joules in totals
    ]
    whole = {"schema": 1, "complete": True, "remarks": [], "warnings": []}
    return machine.write(name, json.dumps(whole | {"commands": [{"name": "a", "runs": runs}]}))


@pytest.mark.parametrize(
    ("new", "status"),
    [((110, 130, 336), 4), ((50, 100, 150), 4), ((99, 101, 102), 0), ((119, 120, 121), 3)],
)
def test_runs_that_scatter_too_much_to_tell_do_not_pass(machine, new, status):
    sides = bench_of(machine, "old.json", 99, 100, 101), bench_of(machine, "new.json", *new)
    result = diff(machine, *sides, "--fail-above", "5%", status=status)
    assert result["energy"]["inconclusive"] == (status == 4)


def test_a_gpu_that_is_missing_on_both_sides_does_not_pass(machine):
    machine.gpus = [Gpu(init_error=18)]
    machine.call("run", "--json", "a.json", "sleep", "0.3")
    assert (
        "GPU that is there"
        in diff(machine, "a.json", "a.json", "--fail-above", "5%", status=4)["text"]
    )


def test_without_sensors_a_neighbor_does_not_fail_the_same_code(machine):
    base = json.loads(machine.call("run", "--devices", "cpu", "--json", "-", "sleep", "0.1").stdout)
    base["seconds"] = 10

    def result(name, job, others):
        share = {
            "job_joules": job,
            "others_joules": others,
            "idle_joules": 10,
            "unattributed_joules": 0,
        }
        joules = job + others + 10
        device = base["devices"][0] | {"joules": joules, "share": share}
        device["mean_utilization_percent"] = job + others
        return machine.write(
            name,
            json.dumps(base | {"joules": joules, "estimated_joules": joules, "devices": [device]}),
        )

    quiet, busy, worse = result("a.json", 50, 0), result("b.json", 50, 25), result("c.json", 60, 25)
    assert diff(machine, quiet, busy, "--fail-above", "5%")["compared"] == "job_joules"
    diff(machine, busy, worse, "--fail-above", "5%", status=3)
    diff(machine, quiet, busy, "--fail-above", "5%", "--compare", "total", status=3)
    # A job that only waits is charged one tick of CPU time, or none.
    asleep, ticked = result("d.json", 0, 25), result("e.json", 0.03, 40)
    assert diff(machine, ticked, asleep, "--fail-above", "5%")["compared"] == "job_joules"
    assert "mostly waits" in diff(machine, asleep, ticked, "--fail-above", "5%")["text"]
    base["seconds"] = 12
    diff(machine, asleep, result("f.json", 0, 40), "--fail-above", "5%", status=3)


@pytest.mark.real_clock
def test_a_neighbor_that_comes_or_goes_does_not_fail_a_steady_job(machine, favored):
    # It works for one second of CPU time, however long that takes.
    job = "import time\nwhile time.process_time() < 1: pass"
    bench = ["bench", "-r3", shlex.join([sys.executable, "-c", job]), "--json"]
    machine.call(*bench, "quiet.json")
    machine.start("-c", "while :; do :; done", program="sh")
    machine.call(*bench, "busy.json")
    for sides in (("quiet.json", "busy.json"), ("busy.json", "quiet.json")):
        process = machine.start("diff", *sides, "--fail-above", "10%")
        assert process.wait() in (0, 4), process.stdout.read()


def worked(machine, name, joules, samples):
    result = json.loads((ROOT / "tests/golden/result-v1.json").read_text())
    step = result["regions"][0] | {
        "work": {"samples": samples},
        "count": 10,
        "resolved": True,
        "error_joules": 0.1,
    }
    regions = [step | {"joules": joules, "measured_joules": joules}]
    return machine.write(
        name, json.dumps(result | {"measured_joules": joules + 100, "regions": regions})
    )


def test_a_region_is_judged_by_its_declared_work(machine):
    old, halved = worked(machine, "old.json", 200, 100), worked(machine, "halved.json", 200, 50)
    result = diff(machine, old, halved, "--fail-above", "5%", status=3)
    assert (result["regions"]["step"]["per"], result["regions"]["step"]["change"]) == (
        "samples",
        near(1),
    )
    assert "measured in 'step' per sample 2.000 J 4.000 J +100.0%" in " ".join(
        result["text"].split()
    )


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ([], 1),
        (["--region", "step"], -0.375),
        (["--per", "Sample"], -0.5),
        (["--region", "step", "--per", "call"], 1.5),
    ],
)
def test_the_figure_to_judge_by_can_be_chosen(machine, options, change):
    sides = worked(machine, "old.json", 200, 100), worked(machine, "new.json", 500, 400)
    result = diff(machine, *sides, "--fail-above", "5%", *options, status=3 if change > 0 else 0)
    assert result["energy"]["change"] == near(change)


@pytest.mark.parametrize(
    ("option", "words"), [("--region", "Choose from 'step'"), ("--per", "Choose from 'samples'")]
)
def test_a_region_or_unit_that_is_not_there_is_refused(machine, option, words):
    result = worked(machine, "a.json", 200, 100)
    assert words in machine.refusal("diff", result, result, option, "other")


@pytest.mark.parametrize("before", ["```json\n", "# Before the change\n"])
def test_text_before_a_saved_result_is_named_as_the_cause(machine, before):
    saved = json.dumps(machine.run(script="true"), indent=2)
    machine.write("a.json", before + saved)
    assert "other text before its JSON" in machine.refusal("diff", "a.json", "result.json")

"""bench's parameters, its helper commands, and what it says when something is wrong."""

import json
import shlex
import sys

import pytest

from fakes.gpus import Gpu

QUICK = ["--settle-timeout", "0", "--devices", "gpu"]


@pytest.fixture
def bench(machine):
    machine.gpus = [Gpu(watts=100)]

    def call(*arguments, status=0):
        done = machine.call("bench", *QUICK, "--json", "b.json", *arguments, status=status)
        result = json.loads((machine.folder / "b.json").read_text())
        log = machine.folder / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        return result | {"text": done.stdout, "messages": done.stderr, "log": lines}

    return call


@pytest.mark.asan
def test_lists_and_scans_combine_and_values_stay_as_typed(bench):
    result = bench(
        *("-r1", "-L", "word", r"a\,b, {n}", "-P", "n", "0.1", "0.3", "-D", "0.10"),
        "n=x; echo '{word}' {n} ${n} >> log",
    )
    numbers = ["0.10", "0.20", "0.30"]
    assert result["log"] == [f"{word} {n} x" for word in ("a,b", "{n}") for n in numbers]
    assert result["commands"][1]["name"] == "n=0.20 word=a,b"
    assert result["commands"][1]["parameters"] == {"n": "0.20", "word": "a,b"}


def test_names_tell_the_variants_of_several_commands_apart(bench):
    result = bench("-r1", "-L", "n", "1,2", "-n", "first", ": {n}", "true {n}")
    names = [command["name"] for command in result["commands"]]
    assert names == ["first (n=1)", "true 1", "first (n=2)", "true 2"]


def test_a_secret_value_is_not_stored(bench, machine):
    result = bench("-r1", "-L", "token", "hunter2,hunter3", "true --token {token}")
    assert result["commands"][1]["name"] == "token=*** #2"
    assert "hunter" not in (machine.folder / "b.json").read_text()


def helpers(suffix=""):
    steps = {"--setup": "setup" + suffix, "--prepare": "prepare", "--cleanup": "cleanup" + suffix}
    return [word for option, name in steps.items() for word in (option, f"echo {name} >> log")]


def test_a_shared_setup_runs_once_and_the_commands_take_turns(bench):
    result = bench("-r2", *helpers(), "-L", "n", "a,b", "echo {n} >> log")
    assert " ".join(result["log"]) == "setup prepare a prepare b prepare b prepare a cleanup"


def test_a_setup_of_its_own_keeps_a_commands_runs_together(bench):
    result = bench("-r2", *helpers("-{n}"), "-L", "n", "a,b", "echo {n} >> log")
    assert " ".join(result["log"]) == " ".join(
        f"setup-{n} prepare {n} prepare {n} cleanup-{n}" for n in "ab"
    )
    assert "one after another" in result["text"]


@pytest.mark.real_clock
def test_helpers_are_not_measured(bench):
    result = bench("-r1", "-s", "sleep 1", "-p", "sleep 1", "-c", "sleep 1", "sleep 0.2")
    assert result["commands"][0]["joules"]["mean"] < 100 * 0.9


@pytest.mark.asan
@pytest.mark.tsan
def test_a_failure_shows_the_end_of_the_output_and_is_cleaned_up_after(bench, machine):
    loud = r"seq 300000; sleep 0.3; printf 'password=hunter2 \033[2J\n' >&2; echo last; exit 3"
    result = bench("-c", "echo cleaned >> log", "echo earlier", loud, status=1)
    assert "  300000\n  password=*** \\x1b[2J\n  last\n" in result["messages"]
    assert "  earlier" not in result["messages"]
    assert len(result["messages"]) < 2000
    assert result["log"] == ["cleaned"]
    assert r"299999\n300000" not in (machine.folder / "b.json").read_text()


def test_a_failed_setup_is_named(bench):
    result = bench("-s", "echo no such file; false", "true", status=1)
    assert "  no such file\n" in result["messages"]
    assert "--setup 'echo no such file; false' exited with status 1" in result["messages"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bench", "-L", "n", "1,2", "echo ${n}"], "no command uses the parameter 'n'"),
        (["bench", "-L", "n", "1", "-P", "n", "1", "2", "echo {n}"], "given twice"),
        (["bench", "-P", "n", "8", "1", "echo {n}"], "lower end first"),
        (["bench", "-P", "n", "1", "echo {n}", "true"], "for a number"),
        (["bench", "-P", "n", "1", "999999999999", "echo {n}"], "up to 50"),
        (["bench", "-L", "a", "1,2,3,4,5,6,7,8", "-P", "b", "1", "8", ": {a}{b}"], "64 commands"),
        (["bench", "true", "-P", "n", "1"], "needs NAME MIN MAX"),
        (["bench", "-D", "2", "true"], "Add -P"),
        (["bench", "-p", "a", "-p", "b", "x", "y", "z"], "one for each"),
        (["bench", "--wramup", "1", "true"], "Did you mean --warmup?"),
        (["bench", "--export-json=x", "true"], "Did you mean --json?"),
        (["bench", "--xylophone", "true"], "'--xylophone'. See"),
        (["bnech", "true"], "Did you mean `bench`?"),
    ],
)
def test_a_mistake_names_its_remedy(machine, arguments, words):
    assert words in machine.refusal(*arguments, status=2)


WORKLOAD = """
    from fakes.gpus import set_load
    load, batch = os.open("load", os.O_WRONLY | os.O_APPEND), int(sys.argv[1])
    watts, seconds = {8: (150, 0.1), 16: (150, 0.1), 32: (400, 0.1)}[batch]
    set_load(load, watts)
    for _ in range(12):
        with jm.region("step", work={"samples": batch}):
            sleep(seconds)
    set_load(load, 100)
"""


@pytest.mark.real_clock
def test_a_sweep_goes_by_the_energy_of_a_sample(bench, machine):
    machine.gpus = [Gpu(watts=100, load=str(machine.folder / machine.write("load", "")))]
    command = shlex.join([sys.executable, str(machine.script(WORKLOAD)), "{batch}"])
    result = bench("-r3", "-L", "batch", "8,16,32", "--plot", "sweep.svg", "-o", "out", command)
    ranking = result["ranking"]
    assert (ranking["best"], ranking["region"], ranking["per"]) == ("batch=16", "step", "samples")
    assert [entry["trade_off"] for entry in ranking["commands"]] == [False, True, True]
    assert ranking["commands"][1]["joules"]["mean"] == pytest.approx(150 * 0.1 / 16, rel=0.2)
    verdict = "'batch=16' uses the least energy in 'step' per sample"
    assert result["verdict"].startswith(verdict)
    assert "'batch=32' is the fastest" in result["verdict"]
    assert all(point in result["text"] for point in ("[2]", "[3]", " 1 \n"))
    assert verdict in (machine.folder / "sweep.svg").read_text()
    assert "uses the least energy" in (machine.folder / "out/report.html").read_text()


MOVING = """
    ways = {"loader": (0.1, 0.05, 0), "late": (0, 0.05, 2), "good": (0, 0.08, 0)}
    wait, step, after = ways[sys.argv[1]]
    def loader():
        for batch in range(int(sys.argv[2])):
            sleep(wait)
            yield batch
    for _ in jm.steps(loader(), work={"queries": 4}):
        sleep(step)
    sleep(after)
"""


@pytest.mark.real_clock
@pytest.mark.parametrize(
    ("rival", "words"), [("loader 6", "its waits per query"), ("late 10", "energy per query")]
)
def test_energy_that_moves_out_of_the_step_does_not_win(bench, machine, rival, words):
    command = shlex.join([sys.executable, str(machine.script(MOVING))]) + " {way}"
    result = bench("-r3", "-L", "way", f"{rival},good 10", command)
    assert result["ranking"]["best"] == "way=good 10"
    assert words in result["verdict"]

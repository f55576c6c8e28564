"""BatchSizeOptimizer, on a file and through a server."""

import contextlib
import hashlib
import json
import shutil
import sqlite3
import statistics
import sys
import textwrap

import pytest

from fakes.curves import add_limited_gpu, limit_of
from fakes.daemon import needs_no_real_gpu
from fakes.gpus import Gpu
from harness import ROOT, near
from servers import Server

START = """
from joulemark.optimize import *
def new_run(**options):
    defaults = {"target": 0.9, "max_epochs": 4, "timeout": 0.3}
    return BatchSizeOptimizer("j", [16, 32, 64], 32, **defaults | options)
def train(run, metrics=(0.5, 0.95), seconds=0.01):
    for metric in metrics:
        for _ in run.steps([0]):
            sleep(seconds)
        run.on_evaluate(metric)
        if run.should_stop:
            break
    say([run.batch_size, run.reason])
"""


@pytest.fixture(autouse=True)
def _one_gpu(machine):
    machine.gpus = [Gpu(watts=200)]


def run(machine, source, status=0):
    done = machine.call(
        machine.script(START + textwrap.dedent(source)), program=sys.executable, status=status
    )
    return [json.loads(line) for line in done.stdout.splitlines()], " ".join(done.stderr.split())


def trials(machine, columns="batch_size, state, epochs"):
    with contextlib.closing(sqlite3.connect(machine.folder / "joulemark.db")) as database:
        return database.execute(f"SELECT {columns} FROM trials ORDER BY number").fetchall()


@pytest.mark.real_clock
def test_a_run_is_measured_and_the_next_is_stopped_before_twice_its_cost(machine):
    assert run(machine, "train(new_run(), seconds=1)") == ([[32, "target"]], "")
    ((joules, seconds, estimated),) = trials(machine, "joules, seconds, estimated")
    assert (joules / seconds, seconds, estimated) == (near(200, 10), near(2, 15), 0)
    ((size, reason),), text = run(
        machine, "train(new_run(stop_early=True), [0.1] * 4, seconds=1.6)"
    )
    assert (size != 32, reason) == (True, "cost")
    assert "was stopped early" in text
    assert trials(machine)[1] == (size, "missed", 2)
    server = Server(machine)
    assert server.ok("/v1/jobs/j")["best"] == 32
    for store in ("joulemark.db", server.url):
        assert run(machine, f"say(new_run(store='{store}', timeout=20).best)")[0] == [32]


# T6
def test_by_default_no_training_is_cut_short_and_a_miss_is_pointed_out(machine):
    said, text = run(
        machine,
        """
        train(new_run())
        train(new_run(), [0.1, 0.6, 0.7, 0.95], seconds=0.3)
        train(new_run(), [0.1] * 4, seconds=0.1)
    """,
    )
    assert [reason for _, reason in said] == ["target", "target", "epochs"]
    assert text.count("has not reached its target of 0.9. Its model is not done.") == 1


RUNS = """
def runs(**options):
    goal = {"target": 0.9, "max_epochs": 4}
    return BatchSizeOptimizer.until_reached("j", [16, 32, 64], 32, **goal, **options)
"""


@pytest.mark.real_clock
def test_a_stopped_run_is_trained_again_until_the_target_is_reached(machine):
    said, text = run(
        machine,
        RUNS
        + """
train(new_run(), seconds=0.1)
for run in runs():
    with run:
        train(run, *([(0.5, 0.95), 0.1] if run.batch_size == 32 else [(0.1,) * 4, 0.7]))
""",
    )
    assert said[1][1] == "cost"
    assert said[-1] == [32, "target"]
    assert "Training starts again." in text


def test_a_size_that_does_not_fit_leads_to_a_smaller_one(machine):
    said, _ = run(
        machine,
        RUNS
        + """
for run in runs():
    with Callbacks(run):
        if run.batch_size > 16:
            raise RuntimeError("CUDA out of memory")
        train(run)
""",
    )
    assert said == [[16, "target"]]


@pytest.mark.parametrize(
    ("body", "message", "states"),
    [
        ("train(run, [0.1] * 4)", "did not reach its target in 3 attempts", ["missed"] * 3),
        ("train(run, [None] * 4)", "never given its metric", ["failed"]),
        ("train(run, [0.1]); raise KeyError", "KeyError", ["failed"]),
    ],
)
def test_retraining_never_ends_quietly_without_the_target(machine, body, message, states):
    _, text = run(machine, f"{RUNS}for run in runs(attempts=3): {body}\nsay('saved')", status=1)
    assert message in text
    assert [state for (state,) in trials(machine, "state")] == states


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        ("with new_run(): raise RuntimeError('CUDA out of memory. Tried to')", "out_of_memory"),
        ("run = new_run(); raise MemoryError", "out_of_memory"),
        ("run = new_run(); train(run, [0.1]); raise KeyError", "failed"),
        ("with new_run(max_epochs=1) as run:\n for _ in run.steps([0]): raise KeyError", "failed"),
        ("train(new_run(), [None] * 9); sys.exit(1)", "failed"),
        ("run = new_run(); run._on_resume(); train(run); sys.exit(1)", "failed"),
        ("train(new_run(), [0.1] * 9); sys.exit(1)", "missed"),
    ],
)
def test_how_a_run_ended_is_reported(machine, ending, state):
    run(machine, ending, status=1)
    assert trials(machine, "state") == [(state,)]
    if state == "out_of_memory":
        assert run(machine, "train(new_run())")[0] == [[16, "target"]]


def test_a_changed_job_and_a_foreign_file_are_refused_before_training(machine):
    run(machine, "train(new_run())")
    assert "stored with target 0.9, not 0.8" in run(machine, "new_run(target=0.8)", status=1)[1]
    machine.write("notes.txt", "not a database, but long enough to tell" * 9)
    assert "Name another file" in run(machine, "new_run(store='notes.txt')", status=1)[1]
    assert len(trials(machine)) == 1


def test_while_the_server_is_away_training_goes_on_and_is_reported_later(machine):
    server = Server(machine)
    again = f"train(new_run(store='{server.url}', timeout={{}}))"
    run(machine, f"train(new_run(store='{server.url}', timeout=20), seconds=0.3)")
    server.ok("/v1/jobs/j/trials/other", {"batch_size": 64})
    cheap = {"state": "reached", "epochs": 2, "seconds": 0.02, "joules": 4}
    server.ok("/v1/jobs/j/trials/other/progress", cheap)
    run(
        machine,
        f"made = new_run(store='{server.url}', timeout=20)\n"
        "train(made, seconds=0.01 if made.batch_size == 64 else 0.3)",
    )
    server.process.kill()
    server.process.wait()
    said, text = run(machine, again.format(0.3))
    assert said == [[64, "target"]]
    assert "goes on with the batch size 64" in text
    assert "sent with the next run" in text
    assert len(trials(machine)) == 3
    Server(machine, port=server.address.split(":")[1])
    run(machine, again.format(20))
    assert trials(machine)[3] == (64, "reached", 2)
    assert len(trials(machine)) == 5
    assert not list(machine.folder.glob("state/**/*.json"))


def test_the_golden_unsent_result_of_version_1_is_found_and_sent(machine):
    server = Server(machine)
    # Version 1 names the folder so, whatever a job's definition may gain.
    job = {"sizes": [16, 32, 64], "default": 32, "max_watts": 0, "target": 0.9, "max_epochs": 4}
    job |= {"higher_is_better": True, "eta": 0.5, "expected_runs": 50, "window": None, "seed": 0}
    key = hashlib.sha256(json.dumps([server.url, "j", job]).encode()).hexdigest()[:12]
    shutil.copytree(ROOT / "tests/golden/unsent-v1", machine.folder / f"state/joulemark/j-{key}")
    run(machine, f"new_run(store='{server.url}', timeout=20)")
    assert trials(machine, "batch_size, state, epochs, joules")[0] == (64, "reached", 3, 600)


def test_a_wrong_token_stops_the_script_at_once(machine):
    server = Server(machine, "--token-file", machine.write("token", "0123456789abcdef\n"))
    assert (
        "token is missing or wrong"
        in run(machine, f"new_run(store='{server.url}', timeout=20)", status=1)[1]
    )
    run(machine, f"train(new_run(store='{server.url}', timeout=20, token='0123456789abcdef'))")


@needs_no_real_gpu
@pytest.mark.real_clock
def test_two_ranks_share_one_trial_and_a_power_limit(machine):
    machine.gpus = []
    gpus = [add_limited_gpu(machine) for _ in range(2)]
    machine.variables["GLOO_SOCKET_IFNAME"] = "lo"
    script = machine.script(
        START
        + textwrap.dedent("""
        import torch
        rank, store = int(sys.argv[1]), "file://" + os.path.abspath("store")
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
        tuner = PowerLimitOptimizer(devices="gpu")
        with Callbacks(run := new_run(), tuner) as both:
            while not both.should_stop:
                for _ in both.steps([0]):
                    sleep(1)
                both.on_evaluate(0.95 if rank else None)
        say([run.batch_size, run.reason, tuner.report().to_dict()["gpus"]])
        torch.distributed.destroy_process_group()
    """)
    )
    ranks = [machine.start(script, rank, program=sys.executable) for rank in range(2)]
    assert [json.loads(rank.communicate(timeout=120)[0]) for rank in ranks] == [
        [32, "target", "2 x Fake A40"]
    ] * 2
    ((joules, seconds),) = trials(machine, "joules, seconds")
    assert joules / seconds == near(2 * 60, 20)
    assert [limit_of(gpu) for gpu in gpus] == [200, 200]


@pytest.mark.parametrize("place", ["file", "server"])
def test_the_example_ends_a_fifth_cheaper_than_its_default(machine, place):
    machine.gpus = []
    store = Server(machine).url if place == "server" else "joulemark.db"
    machine.call(ROOT / "examples/recurring.py", "--store", store, program=sys.executable)
    runs = trials(machine, "batch_size, state, (joules + 100 * seconds) / 2")
    assert runs[0][:2] == (2, "reached")
    last = [index for index, row in enumerate(runs) if row[1] == "reached"][-6] + 1
    default = statistics.mean(cost for size, _, cost in runs if size == 2)
    assert sum(cost for _, _, cost in runs[last:]) / 5 < 0.8 * default


def test_a_loop_that_only_evaluates_is_measured_whole_and_stopped(machine):
    run(
        machine,
        """
        run = new_run()
        while not run.should_stop:
            sleep(0.1)
            run.on_evaluate(0.1)
    """,
    )
    ((state, epochs, seconds),) = trials(machine, "state, epochs, seconds")
    assert (state, epochs, seconds >= 0.4) == ("missed", 4, True)


@pytest.mark.parametrize("place", ["file", "server"])
def test_a_changed_power_limit_does_not_change_the_job(machine, place):
    store = Server(machine).url if place == "server" else "joulemark.db"
    for machine.gpus[0].limit_watts in (300, 150):
        run(machine, f"train(new_run(store='{store}', timeout=20))")
    assert len(trials(machine)) == 2

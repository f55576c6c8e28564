"""Programs with one planted waste each, on a GPU that rests at 100 W and works at 300."""

import json
import re

import pytest

from fakes.gpus import Gpu
from fakes.stack_runs import write_recording
from harness import ROOT, near

TRAINING = """
    import time
    from fakes.gpus import set_load
    load = os.open("load", os.O_WRONLY | os.O_APPEND)
    paused = 0
    def pause(seconds):
        global paused
        start = time.monotonic()
        sleep(seconds)
        paused += time.monotonic() - start
    def loader():
        for batch in range(16):
            pause({wait})
            yield batch
    for batch in jm.steps(loader(), work=lambda batch: {{"samples": 8}}):
        set_load(load, 300)
        sleep(0.23)
        set_load(load, 100)
        if {saving} and batch % 3 == 1:
            with jm.region("save_checkpoint"):
                pause({saving})
    open("paused", "w").write(str(paused))
"""


def train(machine, *more_gpus, wait=0, saving=0):
    load = str(machine.folder / machine.write("load", ""))
    machine.gpus = [Gpu(watts=100, load=load, noise=1), *more_gpus]
    result = machine.run_python(TRAINING.format(wait=wait, saving=saving), "--devices", "gpu")
    return result, float((machine.folder / "paused").read_text())


def codes(result):
    return [piece["code"] for piece in result["advice"]]


@pytest.mark.real_clock
@pytest.mark.parametrize(
    ("waste", "code", "words"),
    [({"wait": 0.14}, "data", "num_workers"), ({"saving": 0.4}, "checkpoints", "5 calls of")],
)
def test_a_pause_comes_first_with_its_joules(machine, waste, code, words):
    result, paused = train(machine, **waste)
    assert codes(result)[0] == code
    assert result["advice"][0]["joules"] == near(100 * paused, 20)
    assert re.search(f"per sample in 'step'.*Where it went.*What to try 1.*{words}", result.text)
    assert result.text.index("What to try") < result.text.index("per call")


@pytest.mark.real_clock
def test_an_unused_gpu_comes_first_with_its_joules(machine):
    result, _ = train(machine, Gpu(watts=60, utilization=0))
    assert codes(result)[0] == "unused-gpu"
    assert result["advice"][0]["joules"] == near(60 * result["seconds"], 20)
    assert result["advice"][0]["finding"].startswith("gpu:1 went unused")


@pytest.mark.real_clock
def test_without_waste_there_is_no_advice(machine):
    assert codes(train(machine)[0]) == []


def advice_on_log(machine, busy, regions="", seconds=20):
    """`busy` gives the utilization at each second."""
    times = [tenth / 10 for tenth in range(10 * seconds + 1)]
    rows = [f"{t},{100 + 2 * busy(t)},{busy(t)}" for t in times]
    arguments = [
        machine.write("log.csv", "\n".join(["timestamp,power.draw,utilization.gpu", *rows]))
    ]
    if regions:
        arguments += ["--regions", machine.write("regions.csv", "name,start,end\n" + regions)]
    return machine.report(*arguments)


def test_an_unmarked_pause_shows_as_an_idle_gpu(machine):
    result = advice_on_log(machine, lambda t: 0 if 5 <= t < 15 else 100)
    assert codes(result) == ["idle-gpu"]
    assert result["advice"][0]["joules"] == near(1000, 20)
    assert "--functions" in result["advice"][0]["action"]


def test_a_pause_is_not_counted_again_as_an_idle_gpu(machine):
    regions = "step,0,5\ndata,5,10\ndata,10,15\nstep,15,20\n"
    assert codes(advice_on_log(machine, lambda t: 0 if 5 <= t < 15 else 100, regions)) == ["data"]


def test_waits_shorter_than_a_reading_have_only_an_upper_bound(machine):
    assert "up to" in advice_on_log(machine, lambda _: 30)["advice"][0]["finding"]


@pytest.mark.parametrize(
    "regions",
    [
        "load_data,0,5\ntrain,5,15\nsave,15,20\n",  # Once each.
        "train,0,20\nwait,2,5\nwait,8,12\n",  # No wait of `steps`.
        "submit,0,1\nwait,1,10\nsubmit,10,11\nwait,11,20\n",
        "train,0,14\nsave,14,17\nsave,17,20\n",  # One checkpoint of two files.
        "a,0,10\nsave,5,10\nb,10,20\nsave,15,20\n",
        "database,0,9\ndatabase,9,20\n",
    ],
)
def test_what_only_looks_like_a_habit_gets_no_advice(machine, regions):
    assert codes(advice_on_log(machine, lambda _: 100, regions)) == []


def test_leads_follow_by_their_joules(machine):
    result = advice_on_log(machine, lambda _: 95, "forward,0,20\noptimizer,20,32\n", seconds=60)
    assert codes(result) == ["tune", "unmarked", "optimizer"]
    assert "joulemark tune" in result.text


def test_a_neighbors_busy_gpu_is_not_called_unused(machine):
    result = json.loads((ROOT / "tests/golden/result-v1.json").read_text())
    gpu = next(device for device in result["devices"] if "gpu" in device["id"])
    result["devices"].append(gpu | {"id": "gpu:9", "in_total": False, "used": False})
    result["seconds"] = 10
    for percent, expected in ((0, True), (70, False)):
        idle = gpu["joules"] * (percent == 0)
        result["devices"][-1] |= {
            "mean_utilization_percent": percent,
            "low_utilization_joules": idle,
        }
        machine.write("r.json", json.dumps(result))
        [text] = machine.python("say(jm.load('r.json').to_text())")
        assert ("gpu:9 went unused" in text) == expected


def test_functions_tell_of_checkpoints_without_marks(machine):
    stays = [(8, ["main", "train"], 300), (5, ["main", "save_checkpoint", "write"], 100)]
    result = machine.report(write_recording(machine.folder / "run", stays), "--devices", "gpu")
    assert codes(result)[0] == "checkpoints"
    assert result["advice"][0]["joules"] == near(500, 20)

"""Regions and steps on a GPU that runs late."""

import json
import sys

import pytest

from harness import near

pytestmark = pytest.mark.real_clock

SETUP = """
    import torch
    from fakes import layers
    queue = layers.Queue(late=True)
    queue.stand_in_for_cuda()
"""
LOOP = """
    for _ in jm.steps(range(12)):
        with jm.region("forward"):
            queue.launch("forward", 300, 0.1)
        with jm.region("backward"):
            queue.launch("backward", 400, 0.15)
        with jm.region("log_loss"):
            queue.synchronize()
            sleep(0.03)
"""


def test_queued_work_is_billed_to_the_code_that_queued_it(loaded):
    result = loaded.run_python(SETUP + LOOP + "    assert queue.waits == 12", "--devices", "gpu")
    joules = {path: row["joules"] for path, row in result.regions.items()}
    assert set(joules) == {"wait", "step", "step/forward", "step/backward", "step/log_loss"}
    assert [joules["step/forward"], joules["step/backward"]] == near([360, 720], 6)
    assert joules["step/log_loss"] == near(36, 50)
    assert {row["count"] for row in result["regions"]} == {12}


def test_it_never_waits_however_far_behind_the_gpu_is_and_regions_nest_as_written(loaded):
    source = """
    with jm.Meter(devices="gpu") as meter, jm.region("train"):
        for _ in jm.steps(range(10)):
            with jm.region("nothing"): pass
            with jm.measure("window", sync=False), jm.region("work"):
                queue.launch("work", 300, 0.2)
        meter.report()
        say([queue.waits, queue.longest_lag])
        queue.synchronize()
    say(meter.report().to_dict()["regions"])
    """
    (waits, lag), rows = loaded.python(SETUP + source)
    assert waits == 0
    assert lag > 1
    rows = {row["path"].removeprefix("train/"): row for row in rows}
    assert set(rows) == {"train", "wait", "step", "step/nothing", "step/window", "step/window/work"}
    assert [rows[path]["joules"] for path in ("step", "step/window/work")] == near([600] * 2, 5)
    assert rows["step/nothing"]["seconds"] < 0.01


def test_regions_work_during_graph_capture_and_under_the_compiler(loaded):
    source = """
    @torch.compile(backend="eager")
    def step(x):
        with jm.region("compiled"):
            return x.sin() + 1
    whole = torch.compile(lambda x: x.cos(), backend="eager", fullgraph=True)
    with jm.Meter(devices="gpu") as meter:
        with jm.region("before"):
            queue.launch("before", 300, 0.3)
        queue.capturing = True
        for _ in range(3):
            with jm.region("captured"):
                sleep(0.01)
        queue.capturing = False
        for _ in range(20):
            with jm.region("around"):
                assert torch.equal(step(whole(torch.zeros(2))), torch.ones(2).sin() + 1)
        say(queue.waits)
        queue.synchronize()
    rows = meter.report().to_dict()["regions"]
    say({row["path"]: [row["count"], row["seconds"]] for row in rows})
    """
    done = loaded.call(loaded.script(SETUP + source), program=sys.executable)
    waits, rows = map(json.loads, done.stdout.splitlines())
    assert waits == 0
    assert "joulemark" not in done.stderr
    counts = {path: count for path, (count, _) in rows.items()}
    assert counts == {"before": 1, "captured": 3, "around": 20, "around/compiled": 20}
    assert rows["before"][1] == near(0.3, 5)


@pytest.mark.parametrize("sync", [True, False])
def test_work_that_is_still_queued_at_the_stop_is_waited_for_or_flagged(loaded, sync):
    source = f"""
    with jm.Meter(devices="gpu", sync={sync}) as meter:
        for _ in range(4):
            with jm.region("work"):
                queue.launch("work", 300, 0.4)
        sleep(0.6)
    say(meter.report().to_dict()["regions"])
    """
    ((row,),) = loaded.python(SETUP + source)
    assert row["resolved"] == sync
    assert (row["joules"] == near(480, 5)) == sync

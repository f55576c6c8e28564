"""Loops that do not run to their end."""

import pytest

from fakes.gpus import Gpu
from harness import near

pytestmark = pytest.mark.real_clock


@pytest.mark.parametrize(
    ("loop", "cut"),
    [
        ("for _ in zip(steps, range(5)): sleep(0.2)", False),
        ("for _ in zip(range(5), steps): sleep(0.2)", False),
        ("for _ in itertools.islice(steps, 5): sleep(0.2)", False),
        ("it = iter(steps); [(next(it), sleep(0.2)) for _ in range(5)]; sleep(0.4)", True),
        ("it = iter(steps); [(next(it), sleep(0.2)) for _ in range(5)]; sleep(0.4); del it", True),
    ],
)
def test_five_steps_are_five_and_what_follows_is_not_theirs(machine, loop, cut):
    machine.gpus = [Gpu(watts=300)]
    (report,) = machine.python(f"""
        import itertools
        steps = jm.steps(range(100))
        with jm.Meter(devices="gpu") as meter:
            {loop}
        say(meter.report().to_dict())
    """)
    (step,) = (row for row in report["regions"] if row["name"] == "step")
    assert step["count"] == 5
    assert step["joules_per_call"] == near(60, 6)
    assert step["resolved"]
    assert ("step-cut" in str(report["warnings"])) == cut


@pytest.mark.parametrize("items", ["steps", "(item for item in steps)"])
def test_a_long_last_step_before_a_break_is_kept_whole(machine, items):
    machine.gpus = [Gpu(watts=300)]
    (report,) = machine.python(f"""
        with jm.Meter(devices="gpu") as meter:
            for item in {items.replace("steps", "jm.steps(range(9))")}:
                sleep(0.1 if item < 3 else 0.7)
                if item == 3:
                    break
            sleep(0.3)
        say(meter.report().to_dict())
    """)
    assert report["regions"][1]["joules"] == near(300, 6)
    assert "step-cut" not in str(report["warnings"])


def test_what_follows_the_last_step_is_not_folded_into_it(machine):
    machine.gpus = [Gpu(watts=300)]
    (rows,) = machine.python("""
        meter = jm.Meter(devices="gpu")
        meter._core.keep_up_to(100_000)
        with meter:
            it = iter(jm.steps(range(9)))
            with jm.region("train"):
                for _ in range(5):
                    next(it), sleep(0.2)
                sleep(0.1)
            for _ in range(10):
                for _ in range(5000):
                    with jm.region("other"): pass
                sleep(0.3)
        say({row["path"]: row for row in meter.report().to_dict()["regions"]})
    """)
    assert set(rows) == {"train", "train/wait", "train/step", "other"}
    assert rows["train/step"]["count"] == 5
    assert rows["train/step"]["joules"] == near(300, 6)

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

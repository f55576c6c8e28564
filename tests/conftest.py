import os
import signal

import pytest

from fakes.sysfs import Sysfs

pytest.register_assert_rewrite("harness")

from harness import FAVORED, Machine  # noqa: E402

# Tests share the cores, where torch's and NumPy's threads would spin while waiting for each other.
os.environ["OMP_NUM_THREADS"] = "1"

# Started in the background or under nohup, our children would ignore these too.
for ignored in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(ignored) == signal.SIG_IGN:
        signal.signal(ignored, lambda *_: None)


@pytest.fixture
def sysfs():
    with Sysfs() as tree:
        yield tree


@pytest.fixture
def machine(sysfs, tmp_path, request):
    machine = Machine(sysfs, tmp_path)
    if request.node.get_closest_marker("real_clock"):
        machine.prefix = FAVORED
    yield machine
    machine.stop_all()

import fcntl
import gc
import os
import signal
import tempfile
from pathlib import Path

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


def pytest_collection_finish():
    # Going through all that torch has imported would stall the fake counters' thread for a while.
    gc.freeze()


@pytest.fixture
def sysfs():
    with Sysfs() as tree:
        yield tree


@pytest.fixture
def machine(sysfs, tmp_path, request):
    # multiprocessing puts sockets in TMPDIR, and their paths would be too long under `tmp_path`.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as temporary:
        machine = Machine(sysfs, tmp_path, Path(temporary))
        if request.node.get_closest_marker("real_clock"):
            machine.prefix = FAVORED and ["nice", "--adjustment=-3"]
        yield machine
        machine.stop_all()


@pytest.fixture
def favored(machine, tmp_path_factory):
    """For a test that needs a core when it asks for one. Such tests take turns, across workers."""
    with (tmp_path_factory.getbasetemp().parent / "favored.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        machine.prefix = FAVORED
        yield
        machine.stop_all()

import pytest

from fakes.sysfs import Sysfs

pytest.register_assert_rewrite("harness")

from harness import Machine  # noqa: E402


@pytest.fixture
def sysfs():
    with Sysfs() as tree:
        yield tree


@pytest.fixture
def machine(sysfs, tmp_path):
    machine = Machine(sysfs, tmp_path)
    yield machine
    machine.stop_all()

import pytest

from fakes.gpus import Gpu
from joulemark.torch import LayerProfiler

pytest.register_assert_rewrite("networks")


@pytest.fixture(autouse=True)
def _one_fake_cpu(sysfs, monkeypatch):
    """Most of these tests run in this process, because importing PyTorch is slow."""
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    sysfs.rapl("intel-rapl:0:0", "dram", watts=10)
    monkeypatch.setenv("JOULEMARK_SYSFS_ROOT", str(sysfs.root))
    monkeypatch.setenv("JOULEMARK_SOCKET", str(sysfs.root / "no-daemon"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def loaded(machine):
    """A machine whose GPU draws what the layers of fakes/layers.py say."""
    load = machine.folder / "load"
    load.touch()
    machine.gpus = [Gpu(watts=100, load=str(load), noise=2)]
    machine.variables["FAKE_GPU_LOAD"] = str(load)
    return machine


@pytest.fixture(autouse=True)
def _no_warm_up_by_chance(monkeypatch):
    """Whichever test comes first pays for PyTorch's lazy imports, and would lose a pass by that."""
    monkeypatch.setitem(LayerProfiler.__init__.__kwdefaults__, "warmup", 0)

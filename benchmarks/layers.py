"""What LayerProfiler costs beside GATorch, on ResNet-18, and over a long run.

Run it in an environment that has joulemark and requirements-dev.txt. For GATorch, whose own
requirements would replace PyTorch, also:
    pip install --no-deps GATorch==0.0.2 pyJoules nvidia-ml-py
"""

import argparse
import contextlib
import importlib.util
import io
import os
import statistics
import sys
import time
import types
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import nn
from torch.nn.modules import module as registry

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from fakes.sysfs import Sysfs
from joulemark.torch import LayerProfiler
from networks import resnet18

Tool = Callable[[nn.Module], contextlib.AbstractContextManager[object]]


def small_block(channels: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.ReLU()]


def small_cnn() -> nn.Module:
    """GATorch sees only the top level, and fails on in-place ReLU."""
    return nn.Sequential(*(layer for _ in range(10) for layer in small_block(8)))


def small_transformer() -> nn.Module:
    return nn.Sequential(
        *(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True) for _ in range(4))
    )


def stepper(model: nn.Module, shape: tuple[int, ...]) -> Callable[[], float]:
    """A training step that returns its seconds."""
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)
    batch = torch.randn(shape, requires_grad=True)

    def step() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        output = model(batch)
        getattr(output, "logits", output).mean().backward()
        optimizer.step()
        return time.perf_counter() - start

    return step


def gatorch(sysfs: Sysfs) -> Tool | None:
    # It imports these two for features that are not used here. CodeCarbon would go online.
    for name, member in (("codecarbon", "EmissionsTracker"), ("scipy", "signal")):
        if name == "codecarbon" or not importlib.util.find_spec(name):
            sys.modules[name] = types.SimpleNamespace(**{member: None})
    try:
        from GATorch import GA
        from pyJoules.device import rapl_device
    except ImportError:
        return None
    for folder, name in (("intel-rapl:0", "package-0"), ("intel-rapl:0/intel-rapl:0:0", "dram")):
        sysfs.folder(f"pyjoules/{folder}", name=name, energy_uj=1)
    rapl_device.RAPL_API_DIR = str(sysfs.root / "pyjoules")

    @contextlib.contextmanager
    def attached(model: nn.Module) -> Iterator[None]:
        tool = GA()
        with contextlib.redirect_stdout(io.StringIO()):
            tool.attach_model(model)
        yield
        tool.detach_model()

    return attached


def added_seconds(
    model: nn.Module, shape: tuple[int, ...], tool: Tool, rounds: int, steps: int
) -> tuple[float, float, float]:
    """A plain step, what the tool adds, and its standard error. Rounds alternate their order."""
    step = stepper(model, shape)

    def timed(attached: bool) -> float:
        with tool(model) if attached else contextlib.nullcontext():
            step()
            return statistics.median(step() for _ in range(steps))

    pairs = [{on: timed(on) for on in (bool(i % 2), not i % 2)} for i in range(rounds)]
    added = [pair[True] - pair[False] for pair in pairs]
    low, middle, high = statistics.quantiles(added)
    return statistics.median(p[False] for p in pairs), middle, 0.93 * (high - low) / rounds**0.5


@contextlib.contextmanager
def empty_hooks(_: nn.Module) -> Iterator[None]:
    before = registry.register_module_forward_pre_hook(lambda *_: None)
    with before, registry.register_module_forward_hook(lambda *_: None):
        yield


def per_module(title: str, model: nn.Module, shape: tuple[int, ...], **tools: Tool | None) -> None:
    count = len(list(model.modules()))
    print(f"A {title} of {count} modules, for each module and step:")
    ours = None
    for name, tool in {"joulemark": LayerProfiler, "empty hooks": empty_hooks, **tools}.items():
        if tool is None:
            print(f"  {name} is not installed")
            continue
        plain, added, error = added_seconds(model, shape, tool, 100, 15)
        ours = ours or added
        print(
            f"  {name:<12}{added / count * 1e6:6.1f} ± {error / count * 1e6:.1f} us, "
            f"{added / plain:.0%} of a {plain * 1e3:.1f} ms step, {added / ours:.2f} of joulemark"
        )


def on_blocks() -> None:
    """The hardest case: many modules that each do next to nothing."""
    for channels in (8, 12, 16):
        model = nn.Sequential(*(nn.Sequential(*small_block(channels)) for _ in range(8)))
        shape = (4, channels, channels, channels)
        plain, added, error = added_seconds(model, shape, LayerProfiler, 100, 60)
        print(
            f"Eight blocks of {channels} channels: {added / plain:+.1%} ± {error / plain:.1%} "
            f"on a step of {plain * 1e3:.1f} ms"
        )


def on_resnet() -> None:
    plain, added, error = added_seconds(resnet18(), (4, 3, 224, 224), LayerProfiler, 30, 3)
    print(
        f"ResNet-18: {added / plain:+.2%} ± {error / plain:.2%} on a step of {plain * 1e3:.0f} ms"
    )


def long_run(steps: int = 100_000) -> None:
    model, loss = small_cnn(), nn.MSELoss()
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)
    batch = torch.randn(2, 8, 2, 2)
    with LayerProfiler(model, loss, optimizer):
        for done in range(1, steps + 1):
            optimizer.zero_grad()
            loss(model(batch), batch).backward()
            optimizer.step()
            if done in (steps // 10, steps // 2, steps):
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                print(f"after {done:,} steps: {pages * os.sysconf('SC_PAGESIZE') / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["modules", "blocks", "resnet", "memory"])
    only = parser.parse_args().only
    torch.set_num_threads(1)
    with Sysfs() as sysfs:
        # Counters that stand still need no Python thread, which would slow the steps.
        sysfs.rapl("intel-rapl:0", "package-0")
        sysfs.rapl("intel-rapl:0:0", "dram")
        os.environ["JOULEMARK_SYSFS_ROOT"] = str(sysfs.root)
        if only in (None, "modules"):
            per_module("CNN", small_cnn(), (4, 8, 8, 8), GATorch=gatorch(sysfs))
            per_module("transformer", small_transformer(), (4, 8, 32))
        if only in (None, "blocks"):
            on_blocks()
        if only in (None, "resnet"):
            on_resnet()
        if only in (None, "memory"):
            long_run()


if __name__ == "__main__":
    main()

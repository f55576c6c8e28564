"""Replays layers alone, each for long enough that a sensor can see it."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import torch

from joulemark import _core
from joulemark._measure import gpu_sync
from joulemark.torch._calls import Call, KeptTensor
from joulemark.torch._experiment.capture import Twins
from joulemark.torch._experiment.preserve import shadowed
from joulemark.torch._experiment.progress import Progress
from joulemark.torch._values import is_plain, mapped, tensors_in
from joulemark.torch._watch.model import listed_names

# Sensors update about every 0.1 s, and the slowest average a second.
SHORTEST_REPLAY = 0.4
_LONGEST_REPLAY = 1.5
_LONGEST_QUEUE = 0.03


@dataclasses.dataclass
class Outcome:
    regions: dict[tuple[str, str], tuple[str, int]] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    out_of_time: list[str] = dataclasses.field(default_factory=list)

    def warnings(self) -> dict[str, str]:
        found = {}
        if self.failures:
            found["replay-failed"] = (
                f"{listed_names(self.failures)} could not be replayed. "
                f"For the first: {next(iter(self.failures.values()))}"
            )
        if self.out_of_time:
            found["replay-out-of-time"] = (
                f"There was no time to replay {listed_names(dict.fromkeys(self.out_of_time))}. "
                f"Give isolate() at least {len(self.out_of_time) * 0.5 + 1:.0f} seconds more."
            )
        return found


def _repeat(work: Callable[[], object], name: str, seconds: float) -> int:
    """Returns the number of calls. It waits now and then, or a GPU could get minutes of work."""
    work()
    gpu_sync.synchronize()
    count, calls = 1, 0
    with _core.region(name):
        end = time.monotonic() + seconds
        while (begun := time.monotonic()) < end:
            for _ in range(count):
                work()
            gpu_sync.synchronize()
            calls += count
            if time.monotonic() - begun < _LONGEST_QUEUE:
                count *= 2
    return calls


def _forward(call: Call) -> Callable[[], object]:
    args, kwargs = call.fresh_arguments()
    versions = [tensor._version for tensor in tensors_in((args, kwargs))]
    call.module(*args, **kwargs)
    if versions == [tensor._version for tensor in tensors_in((args, kwargs))]:
        return lambda: call.module(*args, **kwargs)
    # It works in place, so its input would drift, and its graph would grow.
    pristine = call.fresh_arguments()

    def on_copies() -> object:
        args, kwargs = mapped(pristine, lambda x: x.clone() if isinstance(x, torch.Tensor) else x)
        return call.module(*args, **kwargs)

    return on_copies


def _backward(call: Call) -> Callable[[], object]:
    args, kwargs = call.fresh_arguments()
    sources: list[Any] = [
        torch.autograd.graph.get_gradient_edge(tensor)
        for tensor in (*tensors_in((args, kwargs)), *call.module.parameters())
        if tensor.requires_grad
    ]
    results = [
        tensor for tensor in tensors_in(call.module(*args, **kwargs)) if tensor.requires_grad
    ]
    gradients = [torch.randn_like(tensor) for tensor in results]
    # Unlike `backward`, this leaves each `.grad` alone.
    return lambda: torch.autograd.grad(
        results, sources, gradients, retain_graph=True, allow_unused=True
    )


def _refuse_objects(value: object) -> None:
    if not is_plain(value) and type(value) is not KeptTensor:
        raise TypeError(f"it takes a {type(value).__name__}, which a replay might change")


def replay(
    groups: list[Twins], times: dict[tuple[str, str], float], deadline: float, shown: bool | None
) -> Outcome:
    """`times` has the seconds of each name and phase to replay. The longest go first."""
    tasks = [
        (sum(times.get((layer.name, phase), 0) for layer in twins.layers), twins, phase)
        for twins in groups
        for phase in ("forward", "loss", "backward")
    ]
    tasks = sorted((task for task in tasks if task[0] > 0), key=lambda task: -task[0])
    outcome = Outcome()
    with Progress("Isolating layers", len(tasks), shown) as progress:
        for done, (_, twins, phase) in enumerate(tasks):
            name, call = twins.layers[0].name, twins.call
            left = deadline - time.monotonic()
            if left < SHORTEST_REPLAY:
                outcome.out_of_time.append(name)
                continue
            progress.show(done, name)
            seconds = min(max(0.85 * left / (len(tasks) - done), SHORTEST_REPLAY), _LONGEST_REPLAY)
            region = f"replay {done}: {name[:200]} ({phase})"
            try:
                mapped(call.arguments, _refuse_objects)
                with torch.inference_mode(False), shadowed(call.module.modules()):
                    with call.modes():
                        work = (_backward if phase == "backward" else _forward)(call)
                        if phase != "backward":
                            calls = _repeat(work, region, seconds)
                    if phase == "backward":  # Autocast is for forward passes alone.
                        calls = _repeat(work, region, seconds)
            except Exception as error:
                outcome.failures[name] = str(error).partition("\n")[0][:200]
                continue
            outcome.regions.update({(layer.name, phase): (region, calls) for layer in twins.layers})
    return outcome

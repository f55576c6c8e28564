"""The ranks of a torch.distributed job. Nothing here imports PyTorch."""

import contextlib
import json
import socket
import sys
from typing import Any, TypeVar

from joulemark import _core
from joulemark._measure import gpu_sync
from joulemark._measure.meter import Meter

Value = TypeVar("Value")
Extra = TypeVar("Extra")


def _group() -> Any:
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def is_first() -> bool:
    return not (group := _group()) or bool(group.get_rank() == 0)


def is_one_of_several() -> bool:
    return bool((group := _group()) and group.get_world_size() > 1)


def gather(value: Value, ordinal: int | None = None) -> list[Value]:
    """All ranks must call it together. `ordinal` is this rank's GPU, where that is known."""
    if not (group := _group()):
        return [value]
    gathered = [value] * group.get_world_size()
    with contextlib.ExitStack() as stack:
        # NCCL sends objects through the current GPU, and fails if two ranks have the same.
        if (cuda := gpu_sync.started_cuda()) is not None:
            stack.enter_context(
                cuda.device(gpu_sync.own_ordinal(cuda) if ordinal is None else ordinal)
            )
        group.all_gather_object(gathered, value)
    return gathered


def own_part(devices: str) -> list[str] | None:
    """Deals out the devices, so that one rank reads each. All ranks must call it together.

    It gives None where this rank may as well read all of `devices`.
    """
    if not is_one_of_several():
        return None
    found = _core.counted_devices(devices)
    selectors = {uuid or (socket.gethostname(), name): selector for name, uuid, selector in found}
    ranks = gather(list(selectors))
    if sum(name.startswith("gpu") for name, _, _ in found) < 2:
        return None
    readers: dict[object, list[int]] = {}
    for rank, keys in enumerate(ranks):
        for key in keys:
            readers.setdefault(key, []).append(rank)
    turns = {key: able[turn % len(able)] for turn, (key, able) in enumerate(readers.items())}
    return [selector for key, selector in selectors.items() if turns[key] == _group().get_rank()]


def devices_of(meter: Meter | None) -> dict[object, dict[str, Any]]:
    """The devices in the total so far, under keys that are the same on every rank."""
    devices = json.loads(meter._core.totals().json())["devices"] if meter else []
    return {
        device["uuid"] or (device["host"], device["id"]): device
        for device in devices
        if device["in_total"]
    }


def job_total(devices: dict[object, Value], extra: Extra) -> tuple[list[Value], list[Extra]]:
    """All ranks' `devices`, each once, and each rank's `extra`. All ranks must call it together.

    Ranks on one host see the same CPU, and often the same GPUs. The lowest rank's value counts.
    """
    ranks = gather((devices, extra))
    once = {key: value for seen, _ in reversed(ranks) for key, value in seen.items()}
    return list(once.values()), [told for _, told in ranks]

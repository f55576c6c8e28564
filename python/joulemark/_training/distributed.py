"""The ranks of a torch.distributed job. Nothing here imports PyTorch."""

import contextlib
import json
import os
import socket
import sys
from collections.abc import Mapping, Sequence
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


def own_part(devices: str) -> tuple[list[str], list[int]] | None:
    """Deals out the devices, so that one rank reads each. All ranks must call it together.

    It gives this rank's devices and the processes of the ranks on this host, or None where this
    rank may as well read all of `devices`.
    """
    if not is_one_of_several():
        return None
    found = _core.counted_devices(devices)
    selectors: dict[object, str | None] = {
        uuid or (socket.gethostname(), name): selector for name, uuid, selector in found
    }
    told = gather((selectors, socket.gethostname(), os.getpid()))
    ranks = [seen for seen, _, _ in told]
    counted = _each_once(ranks)
    if sum(name.startswith("gpu") for name, _, selector in found if selector) < 2:
        return None
    readers: dict[object, list[int]] = {}
    for rank, keys in enumerate(ranks):
        for key in keys:
            if key in counted:
                readers.setdefault(key, []).append(rank)
    turns = {key: able[turn % len(able)] for turn, (key, able) in enumerate(readers.items())}
    rank = _group().get_rank()
    own = [selector for key, selector in selectors.items() if selector and turns.get(key) == rank]
    return own, [process for _, host, process in told if host == socket.gethostname()]


def devices_of(meter: Meter | None) -> dict[object, dict[str, Any] | None]:
    """The devices so far, under keys that are the same on every rank. None overlaps another."""
    devices = json.loads(meter._core.totals().json())["devices"] if meter else []
    return {
        device["uuid"] or (device["host"], device["id"]): device
        if device["in_total"] or device["used"] is not None
        else None
        for device in devices
    }


def _each_once(ranks: Sequence[Mapping[object, Value | None]]) -> dict[object, Value]:
    """Without those that any rank leaves out, as it does the CPU that its GPU's module covers."""
    left_out = {key for seen in ranks for key, value in seen.items() if value is None}
    return {
        key: value
        for seen in reversed(ranks)
        for key, value in seen.items()
        if value is not None and key not in left_out
    }


def job_total(devices: Mapping[object, Value]) -> list[Value]:
    """All ranks' `devices`, each once. All ranks must call it together."""
    return list(_each_once(gather(devices)).values())


def job_devices(
    meter: Meter | None, extra: Extra, *, named: bool
) -> tuple[dict[object, dict[str, Any]], list[Extra]]:
    """All ranks' devices, each once, and each rank's `extra`. All ranks must call it together.

    Ranks on one host see the same CPU, and often the same GPUs. The lowest rank's figures count.
    Unless the devices were `named`, GPUs that no rank used are left out.
    """
    ranks = gather((devices_of(meter), extra))
    devices = _each_once([seen for seen, _ in ranks])
    verdicts: dict[object, set[bool | None]] = {}
    for seen, _ in ranks:
        for key, device in seen.items():
            verdicts.setdefault(key, set()).add(device["used"] if device else None)
    if not named and any(True in said for said in verdicts.values()):
        devices = {key: device for key, device in devices.items() if verdicts[key] != {False}}
    return devices, [told for _, told in ranks]

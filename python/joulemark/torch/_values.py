"""The tensors within the arguments and results of modules."""

import copy
import dataclasses
import enum
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

_PLAIN = (type(None), bool, int, float, complex, str, bytes, slice, enum.Enum, torch.Size)
_DEEPEST = 8


def is_plain(value: object) -> bool:
    """Whether no call can change it."""
    return isinstance(value, (*_PLAIN, torch.dtype, torch.device))


def tensors_in(value: object, depth: int = _DEEPEST) -> Iterator[torch.Tensor]:
    """Looks into containers, and into the attributes of objects such as distributions."""
    if isinstance(value, torch.Tensor):
        yield value
    elif depth > 0 and not isinstance(value, (*_PLAIN, torch.nn.Module, type)):
        if isinstance(value, Mapping):
            items: Any = value.values()
        elif isinstance(value, list | tuple | set):
            items = value
        elif dataclasses.is_dataclass(value):
            items = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
        else:
            items, depth = getattr(value, "__dict__", {}).values(), min(depth, 2)
        for item in items:
            yield from tensors_in(item, depth - 1)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of the containers, in which `change` was applied to all else."""
    if isinstance(value, tuple) and not isinstance(value, torch.Size):
        items = [mapped(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, list | dict):
        result = copy.copy(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            result[key] = mapped(item, change)
        return result
    return change(value)

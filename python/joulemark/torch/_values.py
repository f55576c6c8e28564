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


def is_cache(value: object) -> bool:
    return type(value).__name__.endswith("Cache")


def _is_bundle(value: object) -> bool:
    """Whether it is an object that holds tensors, as a tokenizer's batch does."""
    if isinstance(value, torch.Tensor) or callable(value) or is_cache(value):
        return False
    return hasattr(value, "__dict__") and next(tensors_in(vars(value), 3), None) is not None


def mapped(value: Any, change: Callable[[Any], Any], depth: int = _DEEPEST) -> Any:
    """A copy of the containers, in which `change` was applied to all else."""
    if depth == 0 or isinstance(value, _PLAIN):
        return change(value)
    if isinstance(value, tuple):
        items = [mapped(item, change, depth - 1) for item in value]
        # A named tuple's constructor may check what it is given.
        return (
            tuple.__new__(type(value), items) if hasattr(value, "_fields") else type(value)(items)
        )
    if isinstance(value, list):
        items = [mapped(item, change, depth - 1) for item in value]
        return items if type(value) is list else type(value)(items)
    if isinstance(value, dict):
        result = copy.copy(value)
        for key, item in value.items():
            result[key] = mapped(item, change, depth - 1)
        return result
    if _is_bundle(value):
        result = copy.copy(value)
        vars(result).update(mapped(vars(value), change, min(depth, 4) - 1))
        return result
    return change(value)

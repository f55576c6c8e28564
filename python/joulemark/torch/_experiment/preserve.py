"""Lets a model be run for an experiment, and leaves no sign of it."""

import collections
import contextlib
import copy
import random
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn

from joulemark._core import Error


def refuse_collectives(modules: Iterable[nn.Module]) -> None:
    """Each rank repeats for a time, so they would make different numbers of calls, and hang."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return
    for module in modules:
        kinds = [*type(module).__mro__, *map(type, module.parameters(recurse=False))]
        for name in (kind.__name__ for kind in kinds):
            if name in ("SyncBatchNorm", "FullyShardedDataParallel", "FSDPModule", "DTensor"):
                raise Error(
                    f"a model with {name} cannot be replayed, because its layers wait for other "
                    "ranks. Profile an unsharded copy in a single process."
                )


@contextlib.contextmanager
def kept_weights(modules: Iterable[nn.Module]) -> Iterator[None]:
    """Some layers change their weights as they run, as an Embedding with `max_norm` does."""
    weights = {
        id(weight): weight
        for module in modules
        for weight in module.parameters(recurse=False)
        if not nn.parameter.is_lazy(weight) and not weight.is_meta
    }.values()
    kept = [(weight, weight.detach().to("cpu", copy=True), weight.grad) for weight in weights]
    try:
        for weight, _, _ in kept:
            weight.grad = None  # A backward pass would add to it in place.
        yield
    finally:
        for weight, values, gradient in kept:
            weight.data.copy_(values)
            weight.grad = gradient


@contextlib.contextmanager
def _kept_random_state() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
        for api in (torch.cuda, torch.xpu):
            if api.is_initialized():
                stack.callback(api.set_rng_state_all, api.get_rng_state_all())
        yield


@contextlib.contextmanager
def shadowed(modules: Iterable[nn.Module]) -> Iterator[None]:
    """Within it, the modules work on copies of their buffers and other attributes."""
    clones: dict[int, object] = {}

    def stand_in(value: object, depth: int = 4) -> object:
        if type(value) is torch.Tensor and not value.requires_grad:
            if id(value) not in clones:
                clones[id(value)] = value.clone()
            return clones[id(value)]
        if isinstance(value, torch.Generator):
            stack.callback(value.set_state, value.get_state())
        if type(value) is tuple and depth:
            return tuple(stand_in(item, depth - 1) for item in value)
        if not isinstance(value, list | dict | set | collections.deque):
            return value
        result: Any = copy.copy(value)
        if depth and not isinstance(value, set):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if (replacement := stand_in(item, depth - 1)) is not item:
                    result[key] = replacement
        return result

    with contextlib.ExitStack() as stack:
        stack.enter_context(_kept_random_state())
        for module in modules:
            attributes = vars(module)
            stack.callback(attributes.update, dict(attributes))
            stack.callback(attributes.clear)
            attributes.update({key: stand_in(value) for key, value in attributes.items()})
        yield

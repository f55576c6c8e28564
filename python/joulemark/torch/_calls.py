"""A call of a module, kept so that it can be made again."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from joulemark.torch._values import is_cache, mapped, tensors_in

# Transformers' caches grow with each call. Without one, a layer does what it does in training.
_CACHES = ("past_key_values", "past_key_value", "layer_past", "cache_params")


@dataclasses.dataclass(frozen=True, slots=True)
class KeptTensor:
    """It waits in the host's memory, which is less scarce than a GPU's."""

    data: torch.Tensor
    device: torch.device
    requires_grad: bool

    def revived(self) -> torch.Tensor:
        leaf = self.data.to(self.device, copy=True).requires_grad_(self.requires_grad)
        return leaf.clone()  # PyTorch refuses in-place operations on a leaf.


def has_cache(kwargs: dict[str, Any]) -> bool:
    return any(kwargs.get(key) is not None for key in _CACHES)


def shapes_of(args: object, kwargs: object) -> list[torch.Size]:
    return [tensor.shape for tensor in tensors_in((args, kwargs)) if not tensor.is_nested]


def _kept(value: object) -> object:
    if isinstance(value, torch.fx.Proxy):
        raise TypeError("a symbolic trace is no call")
    if not isinstance(value, torch.Tensor):
        return None if is_cache(value) else value
    # A subclass, or the wrapper of a function transform, may not survive a copy.
    if type(value) not in (torch.Tensor, nn.Parameter) or value.is_meta:
        return value
    data = value.detach().to("cpu", non_blocking=True, copy=True)
    return KeptTensor(data, value.device, value.requires_grad)


def autocasts() -> list[tuple[str, torch.dtype]]:
    return [
        (kind, torch.get_autocast_dtype(kind))
        for kind in ("cpu", "cuda", "xpu")
        if torch.is_autocast_enabled(kind)
    ]


class Call:
    """Holds the arguments, and the modes that are in force as it is made."""

    def __init__(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.module = module
        self.shapes = shapes_of(args, kwargs)
        kwargs = {key: None if key in _CACHES else value for key, value in kwargs.items()}
        self.arguments = mapped((args, kwargs), _kept)
        self.with_gradients = torch.is_grad_enabled()
        self._training = [(part, part.training) for part in module.modules()]
        self._autocasts = autocasts()

    def fresh_arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        with torch.enable_grad():
            args, kwargs = mapped(
                self.arguments, lambda kept: kept.revived() if type(kept) is KeptTensor else kept
            )
        return args, kwargs

    @contextlib.contextmanager
    def modes(self) -> Iterator[None]:
        """Leaves the modules' `training` changed, so it needs `_preserve.shadowed` around it."""
        for module, training in self._training:
            module.training = training
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(self.with_gradients))
            if "torch._dynamo" in sys.modules:  # A replay must not compile anything anew.
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            for kind, dtype in self._autocasts:  # Each real pass casts the weights anew.
                stack.enter_context(torch.autocast(kind, dtype, cache_enabled=False))
            yield

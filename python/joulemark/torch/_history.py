"""What a profiler keeps from the passes that it watches. It does not grow with their number."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from joulemark.torch._calls import Call
from joulemark.torch._compiler import never_compiled


class History:
    _MOST_LOSSES = 4096

    def __init__(self) -> None:
        self.examples: dict[int, Call] = {}  # By the id of a module that was called from outside.
        self._passes = 0
        self._losses: dict[int, torch.Tensor] = {}
        self._stride = 1

    def add_call(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Keeps the first call, or better, the first with gradients."""
        known = self.examples.get(id(module))
        wanted = known is None or (torch.is_grad_enabled() and not known.with_gradients)
        if wanted and not torch._C._are_functorch_transforms_active():
            self.examples[id(module)] = Call(module, args, kwargs)

    def add_pass(self, output: object) -> None:
        self._passes += 1
        if isinstance(output, Mapping):
            self.add_loss(output.get("loss"))

    @never_compiled
    def add_loss(self, loss: object) -> None:
        """The value stays on its device, because reading it would wait for the GPU."""
        index = max(self._passes - 1, 0)
        if index % self._stride or type(loss) is not torch.Tensor or loss.numel() != 1:
            return
        if not loss.requires_grad or torch._C._are_functorch_transforms_active():
            return
        self._losses[index] = loss.detach().clone()
        if len(self._losses) > self._MOST_LOSSES:
            self._stride *= 2
            self._losses = {i: kept for i, kept in self._losses.items() if i % self._stride == 0}

    def losses(self) -> dict[int, float]:
        return {index: float(loss) for index, loss in self._losses.items()}

"""What a profiler keeps from the passes that it watches. It does not grow with their number."""

import contextlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from joulemark._measure.compiler import never_compiled
from joulemark.torch._calls import Call, has_cache, shapes_of
from joulemark.torch._values import mapped


class History:
    _MOST_LOSSES = 4096

    def __init__(self, warm_ups: int | None, will_train: bool) -> None:
        self.declared_evaluations = 0  # The blocks that the user has marked so, and that are open.
        self._warm_ups = warm_ups
        self._will_train = will_train
        self._trained: set[int] = set()
        self.examples: dict[int, Call] = {}  # By the id of a module that was called from outside.
        self._calls: dict[int, int] = {}
        self._differing: dict[int, int] = {}
        self._passes = 0
        self._losses: dict[int, torch.Tensor] = {}
        self._stride = 1

    def warm_ups_left(self) -> int | None:
        if self._warm_ups is None:
            return 0 if self._passes else None
        return max(self._warm_ups - self._passes, 0)

    def is_evaluated(self, module: nn.Module) -> bool:
        """For a pass that begins. A frozen teacher, or a model that only predicts, is not."""
        if self.declared_evaluations:
            return True
        if torch.is_grad_enabled():
            self._trained.add(id(module))
            return False
        # Gradients are off within an autograd.Function too, as in reentrant checkpointing.
        if not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()):
            return False
        return not module.training and (
            id(module) in self._trained
            or (self._will_train and any(weight.requires_grad for weight in module.parameters()))
        )

    def note_call(self, module: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        """If the call might serve as an example, its arguments, which it may go on to change."""
        if torch._C._get_tracing_state():
            return None
        count = self._calls[id(module)] = self._calls.get(id(module), 0) + 1
        known = self.examples.get(id(module))
        due = count & (count - 1) == 0
        if known and torch.is_grad_enabled() != known.with_gradients:
            due = torch.is_grad_enabled()
        if not (due or (not known and count < 100)) or torch._C._are_functorch_transforms_active():
            return None
        with contextlib.suppress(Exception):  # Whatever the user passes, training must go on.
            return tuple(mapped(args, lambda value: value))
        return None

    def add_example(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Keeps the first call; or better, the first with gradients; or a later, more usual one."""
        key = id(module)
        with contextlib.suppress(Exception):
            known = self.examples.get(key)
            if known and known.with_gradients == torch.is_grad_enabled():
                # One call of another size may be the last batch of an epoch.
                differs = shapes_of(args, kwargs) != known.shapes and not has_cache(kwargs)
                self._differing[key] = self._differing.get(key, 0) + 1 if differs else 0
                if self._differing[key] < 2:
                    return
            self._differing[key] = 0
            self.examples[key] = Call(module, args, kwargs)

    def add_pass(self, output: object) -> None:
        self._passes += 1
        if type(output) is not torch.Tensor and isinstance(output, Mapping):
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

"""What a profiler was asked to follow, checked."""

import types
from collections.abc import Iterable
from typing import Any

from torch import nn
from torch.optim import Optimizer

from joulemark.torch._watch.intercept import function_behind
from joulemark.torch._watch.model import Layer, layers_of


def _each(given: Any) -> Iterable[Any]:
    return () if given is None else given if isinstance(given, list | tuple) else (given,)


class Targets:
    def __init__(self, model: nn.Module, loss: object, optimizer: object) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(
                f"the model must be a torch.nn.Module, not a {type(model).__name__}. "
                "Put several models in a torch.nn.ModuleDict."
            )
        self.layers = layers_of(model)
        self.loss_layers: list[Layer] = []
        self.loss_functions: dict[types.FunctionType, str] = {}
        for given in _each(loss):
            self._add_loss(given)
        self.optimizers = [_optimizer_in(given) for given in _each(optimizer)]

    @property
    def all_layers(self) -> list[Layer]:
        return self.layers + self.loss_layers

    def _add_loss(self, loss: object) -> None:
        if isinstance(loss, nn.Module):
            known = {id(layer.module) for layer in self.all_layers}
            layers = layers_of(loss, self._free_name(type(loss).__name__))
            self.loss_layers += [layer for layer in layers if id(layer.module) not in known]
        elif not isinstance(loss, type) and (function := function_behind(loss)):
            name = function.__name__.replace("__call__", type(loss).__name__)
            self.loss_functions[function] = self._free_name(name)
        else:
            raise TypeError(
                f"loss must be a module, such as nn.MSELoss(), or a function written in Python, "
                f"not {loss!r}. Wrap it in a function of your own."
            )

    def _free_name(self, name: str) -> str:
        taken = {layer.name for layer in self.all_layers} | set(self.loss_functions.values())
        return next(free for i in range(len(taken) + 1) if (free := name + "'" * i) not in taken)


def _optimizer_in(given: Any) -> Optimizer:
    """Accelerate and Lightning wrap the one that steps."""
    optimizer = getattr(given, "optimizer", given)
    if not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"optimizer must be a torch.optim.Optimizer, not a {type(given).__name__}. "
            "For another kind, put its step in `with profiler.phase('optimizer')`."
        )
    return optimizer

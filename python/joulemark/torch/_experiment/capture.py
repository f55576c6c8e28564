"""Runs a model's example calls once more, to see what each layer is given and gives."""

import contextlib
import dataclasses
from collections.abc import Iterable
from typing import Any

import torch

from joulemark._core import Error
from joulemark._measure import gpu_sync
from joulemark.torch._calls import Call, autocasts
from joulemark.torch._experiment.preserve import shadowed
from joulemark.torch._values import is_plain, tensors_in
from joulemark.torch._watch.model import Layer

# PyTorch's own bookkeeping, and a layer's place in its stack.
_IDLE_ATTRIBUTES = {*vars(torch.nn.Module()), "layer_idx", "layer_index", "layer_id"}
_IDLE_ATTRIBUTES -= {"_parameters", "_buffers", "training"}


@dataclasses.dataclass
class Twins:
    """Layers that do the same work, so that one can stand for all."""

    call: Call
    layers: list[Layer]
    keeps_shape: bool = False  # Its first result is like its first tensor argument.
    result_length: int | None = None  # If it returns a tuple.


def _outline(value: object, depth: int = 6) -> object:
    """Another object, such as a configuration, counts as equal only to itself."""
    if isinstance(value, torch.Tensor):
        dense = not value.is_nested and value.layout == torch.strided
        form = (tuple(value.shape), value.stride()) if dense else id(value)
        return form, value.dtype, value.device, value.requires_grad
    if depth and isinstance(value, list | tuple):
        return [_outline(item, depth - 1) for item in value]
    if depth and isinstance(value, dict):
        return [(key, _outline(item, depth - 1)) for key, item in value.items()]
    return value if is_plain(value) else id(value)


def _signature(layer: Layer, args: object, kwargs: object) -> str:
    """What decides a layer's work."""
    settings = [
        (type(module), key, _outline(value))
        for module in layer.module.modules()
        for key, value in vars(module).items()
        if key not in _IDLE_ATTRIBUTES
    ]
    return repr((settings, _outline((args, kwargs)), torch.is_grad_enabled(), autocasts()))


class _Watcher:
    """Looks at the first call of each layer."""

    def __init__(self) -> None:
        self.found: dict[str, Twins] = {}
        self._open: dict[str, tuple[Twins, object]] = {}
        self._seen: set[str] = set()

    def watch(self, layer: Layer, stack: contextlib.ExitStack) -> None:
        def before(module: torch.nn.Module, args: Any, kwargs: Any) -> None:
            if layer.name in self._seen:
                return
            self._seen.add(layer.name)
            signature = _signature(layer, args, kwargs)
            if signature not in self.found:
                twins = self.found[signature] = Twins(Call(module, args, kwargs), [])
                self._open[layer.name] = twins, _form(next(tensors_in((args, kwargs)), None))
            self.found[signature].layers.append(layer)

        def after(module: torch.nn.Module, args: Any, output: Any) -> None:
            if layer.name in self._open:
                twins, given = self._open.pop(layer.name)
                if type(output) is tuple and output:
                    twins.result_length, output = len(output), output[0]
                twins.keeps_shape = given is not None and _form(output) == given

        module = layer.module
        stack.enter_context(
            module.register_forward_pre_hook(before, with_kwargs=True, prepend=True)
        )
        stack.enter_context(module.register_forward_hook(after))


def _form(value: object) -> object:
    if not isinstance(value, torch.Tensor) or value.is_nested or not value.is_floating_point():
        return None
    return value.shape


def capture(layers: list[Layer], examples: Iterable[Call], wanted: set[str]) -> list[Twins]:
    """The distinct ones among the layers with `wanted` names."""
    watcher = _Watcher()
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(shadowed(layer.module for layer in layers))
        for layer in layers:
            if layer.name in wanted and not isinstance(layer.module, torch.jit.ScriptModule):
                watcher.watch(layer, stack)
        gpu_sync.synchronize()  # The examples were copied without waiting.
        for example in examples:
            try:
                args, kwargs = example.fresh_arguments()
                with example.modes():
                    example.module(*args, **kwargs)
            except Exception as error:
                raise Error(
                    f"{type(example.module).__name__} failed when called again with the arguments "
                    f"of a watched pass: {error}. Profile it anew, as it is now."
                ) from error
    gpu_sync.synchronize()
    return list(watcher.found.values())

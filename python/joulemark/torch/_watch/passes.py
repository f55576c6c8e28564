"""Follows forward and backward passes, and tells the tracker.

The hooks are PyTorch's global ones. Hooks on a module would be saved and copied with it, and
would turn off fused paths, which changes results. The backward pass is followed through the nodes
of its graph, since a module's backward hooks fail on in-place operations.
"""

import contextlib
import inspect
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.nn.modules import module as registry

from joulemark import _core
from joulemark._measure import gpu_clock
from joulemark._measure.compiler import is_compiled, never_compiled
from joulemark.torch._values import tensors_in
from joulemark.torch._watch.history import History
from joulemark.torch._watch.intercept import Function
from joulemark.torch._watch.model import Layer, unwrapped

_next_node = torch.autograd._get_sequence_nr  # type: ignore[attr-defined]
_graph_task = torch._C._current_graph_task_id
_FAILED = object()


def _calls_on_stack(module: nn.Module) -> int:
    frame, count = inspect.currentframe(), 0
    while frame := frame and frame.f_back:
        count += frame.f_code is nn.Module._call_impl.__code__ and frame.f_locals["self"] is module
    return count


class Passes:
    """It serves from one attachment to its end."""

    def __init__(self, layers: list[Layer], losses: list[Layer], history: History) -> None:
        self.tracker = _core.LayerTracker(self._await_end_of_backward, _next_node)
        self.compiled: set[int] = set()  # The ids of the modules that ran as one compiled whole.
        self._history = history
        self._numbers: dict[int, int] = {}
        for layer, is_loss in [(mod, False) for mod in layers] + [(mod, True) for mod in losses]:
            number = self.tracker.add_module(layer.name, type(layer.module).__name__, is_loss)
            self._numbers[id(layer.module)] = number
            self.tracker.know(layer.module, number)
        self._losses = {id(layer.module) for layer in losses}
        # By place, since moving a model may replace its tensors.
        places = [
            (weights, key)
            for layer in layers
            for weights in (layer.module._buffers, layer.module._parameters)
            for key, weight in weights.items()
            if weight is not None
        ]
        self._telltales = places[-1:] + places[:1]
        self._arguments: tuple[Any, ...] | None = None
        self._device: torch.device | None = None
        self._clock: gpu_clock.DeviceClock | None = None
        self._in_compiled: nn.Module | None = None
        self._resolving = threading.Lock()

    @contextlib.contextmanager
    def hooked(self) -> Iterator[None]:
        self._follow_model()
        enter, leave = self._hooks()
        before = registry.register_module_forward_pre_hook(enter)
        after = registry.register_module_forward_hook(leave, with_kwargs=True, always_call=True)
        # The extra call that it warns of is what shows us a compiled model.
        warnings.filterwarnings("ignore", "Using `torch.compile.module.` when there are global")
        own_filter = warnings.filters[0]
        try:
            yield
        finally:
            before.remove()
            after.remove()
            registry._global_forward_hooks_with_kwargs.pop(after.id, None)  # `remove` leaves it.
            if own_filter in warnings.filters:
                warnings.filters.remove(own_filter)  # type: ignore[attr-defined]
            self.tracker.close()
            self.resolve(wait=True)

    def seen(self) -> set[int]:
        return {key for key, number in self._numbers.items() if self.tracker.was_seen(number)}

    def resolve(self, *, wait: bool) -> None:
        if self._clock and self._resolving.acquire(blocking=wait):
            try:
                self.tracker.resolve(self._clock.reached(wait=wait))
            finally:
                self._resolving.release()

    def as_loss(self, name: str, function: Function) -> Function:
        number = self.tracker.add_module(name, name, True)

        def loss(*args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return function(*args, **kwargs)
            output = None
            if self.tracker.between_passes():
                self._follow_model()
            self.tracker.enter(number, _next_node(), _graph_task() >= 0, True)
            try:
                output = function(*args, **kwargs)
            finally:
                if self.tracker.leave(number, _next_node()):
                    self._hook_graph(output)
            self._history.add_loss(output)
            return output

        return never_compiled(loss, but_its_calls=True)

    def as_generation(self, function: Function) -> Function:
        def generate(*args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return function(*args, **kwargs)
            self.tracker.begin_generating()
            try:
                return function(*args, **kwargs)
            finally:
                self.tracker.end_generating()

        return never_compiled(generate, but_its_calls=True)

    def _hooks(self) -> tuple[Function, Function]:
        """They run for every module, so they do little. A compiled graph must not see a clock."""
        enter_inner, leave_inner = self.tracker.enter_inner, self.tracker.leave_inner

        def enter(module: nn.Module, args: Any) -> None:
            if not is_dynamo_compiling() and not enter_inner(module):
                self._enter(module, args)

        def leave(module: nn.Module, args: Any, kwargs: Any, output: object = _FAILED) -> None:
            """After an exception, PyTorch passes one argument less."""
            if not is_dynamo_compiling() and not leave_inner(module):
                self._leave(module, args, kwargs, output)

        return never_compiled(enter), never_compiled(leave)

    def _enter(self, module: nn.Module, args: tuple[Any, ...]) -> None:
        if is_compiling():  # torch.export runs the hooks with tensors that hold nothing.
            return
        number = self._numbers.get(id(module))
        if number is None:
            if not is_compiled(module) or self._in_compiled not in (None, module):
                return
            if (number := self._numbers.get(key := id(unwrapped(module)))) is None:
                return
            self._in_compiled, self.tracker.muted = module, True
            self.compiled.add(key)
        elif self._in_compiled is not None:
            return
        if between := self.tracker.between_passes():
            self._follow_model()
        recursive = not between and _calls_on_stack(module) > 1
        if not recursive:
            self._arguments = self._history.note_call(unwrapped(module), args)
        self.tracker.enter(number, _next_node(), _graph_task() >= 0, recursive)

    def _leave(self, module: nn.Module, args: Any, kwargs: Any, output: object) -> None:
        if is_compiling():
            return
        if self._in_compiled is not None:
            if module is not self._in_compiled:
                return
            self._in_compiled, self.tracker.muted = None, False
            module = unwrapped(module)
        number = self._numbers.get(id(module))
        if number is None:
            return
        was_in_model = self.tracker.within_model()
        outermost = self.tracker.leave(number, _next_node())
        if not outermost and (not was_in_model or self.tracker.within_model()):
            return
        given, self._arguments = self._arguments, None
        if output is _FAILED:
            return
        if outermost:
            self._hook_graph(output)
        if _graph_task() >= 0:
            return
        if given is not None:
            self._history.add_example(module, given, kwargs)
        if id(module) in self._losses:
            self._history.add_loss(output)
        else:
            self._history.add_pass(output)
            self.resolve(wait=False)

    @never_compiled
    def _hook_graph(self, output: object) -> None:
        self.tracker.hook_graph(
            [tensor.grad_fn for tensor in tensors_in(output)], _graph_task() >= 0
        )

    @never_compiled
    def _await_end_of_backward(self) -> None:
        torch.autograd.Variable._execution_engine.queue_callback(self.tracker.end_backward)

    def _follow_model(self) -> None:
        """Trainers move a model to its GPU after we were attached."""
        device = torch.device("cpu")
        for weights, key in self._telltales:
            if (weight := weights.get(key)) is not None and not weight.is_cpu:
                device = weight.device
        if device != self._device:
            self.tracker.pause()
            self.resolve(wait=True)
            self._device, self._clock = device, gpu_clock.clock_for(device)
            self.tracker.use_clock(self._clock.tick if self._clock else None)

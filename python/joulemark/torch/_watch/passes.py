"""Follows forward and backward passes, and tells the tracker.

The backward pass is followed through the nodes of its graph, since a module's backward hooks fail
on in-place operations.
"""

import contextlib
import inspect
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.compiler import is_compiling

from joulemark import _core
from joulemark._measure import gpu_clock
from joulemark._measure.compiler import is_compiled, never_compiled
from joulemark.torch._values import tensors_in
from joulemark.torch._watch import module_calls
from joulemark.torch._watch.history import History
from joulemark.torch._watch.intercept import Function
from joulemark.torch._watch.model import Layer, parts_of_sequences, unwrapped

_next_node = torch.autograd._get_sequence_nr  # type: ignore[attr-defined]
_graph_task = torch._C._current_graph_task_id
_FAILED = object()
_CPU = torch.device("cpu")


@never_compiled
def _new_carrier() -> torch.Tensor:
    """A plain tensor, whatever modes are on."""
    with (
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableFuncTorch(),
    ):
        return torch.empty(0, device=_CPU, requires_grad=True)


def _calls_on_stack(module: nn.Module) -> int:
    frame, count = inspect.currentframe(), 0
    while frame := frame and frame.f_back:
        count += frame.f_code is nn.Module._call_impl.__code__ and frame.f_locals["self"] is module
    return count


class Passes:
    """It serves from one attachment to its end."""

    def __init__(self, layers: list[Layer], losses: list[Layer], history: History) -> None:
        after_backward = torch.autograd.Variable._execution_engine.queue_callback
        self.tracker = _core.LayerTracker(
            _new_carrier, after_backward, _next_node, history.warm_ups_left()
        )
        self.compiled: set[int] = set()  # The ids of the modules that ran as one compiled whole.
        self._history = history
        self._numbers: dict[int, int] = {}
        for layer, is_loss in [(mod, False) for mod in layers] + [(mod, True) for mod in losses]:
            number = self.tracker.add_module(layer.name, type(layer.module).__name__, is_loss)
            self._numbers[id(layer.module)] = number
            self.tracker.know(layer.module, number)
        for part, sequence in parts_of_sequences(layers):
            self.tracker.set_part_of(self._numbers[id(part)], self._numbers[id(sequence)])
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
        try:
            with module_calls.watched(self.tracker, self._outer_call()):
                yield
        finally:
            self.tracker.close()
            self.flush()

    def flush(self) -> None:
        """Writes all marks so far."""
        self.resolve(wait=True)
        self.tracker.decide_warm_up()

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
                self._begin_outermost()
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

    def _outer_call(self) -> module_calls.OuterCall:
        def outer(module: nn.Module, call: Function, args: Any, kwargs: Any) -> Any:
            if (number := self._number_of(module)) is None:
                return call(*args, **kwargs)
            output = _FAILED
            try:
                self._enter(module, number, args)
                output = call(*args, **kwargs)
                return output
            finally:
                self._leave(module, number, kwargs, output)

        return never_compiled(outer, but_its_calls=True)

    @never_compiled
    def _number_of(self, module: nn.Module) -> int | None:
        """None for one that is not followed, as within a compiled whole."""
        # torch.export calls modules with tensors that hold nothing.
        if self._in_compiled is not None or is_compiling():
            return None
        number = self._numbers.get(id(module))
        if number is None and is_compiled(module):
            return self._numbers.get(id(unwrapped(module)))
        return number

    def _begin_outermost(self) -> None:
        self._follow_model()
        if torch.is_grad_enabled():
            self.tracker.set_evaluating(self._history.declared_evaluations > 0)

    @never_compiled
    def _enter(self, module: nn.Module, number: int, args: tuple[Any, ...]) -> None:
        is_whole = id(module) not in self._numbers
        inner = unwrapped(module) if is_whole else module
        in_backward = _graph_task() >= 0
        if between := self.tracker.between_passes():
            self._begin_outermost()
        recursive = not between and _calls_on_stack(module) > 0
        if not recursive and inner._compiled_call_impl is None:
            self._arguments = self._history.note_call(inner, args)
        if not (recursive or in_backward or id(inner) in self._losses):
            self.tracker.set_evaluating(self._history.is_evaluated(inner))
        if is_whole or module._compiled_call_impl is not None:
            self._in_compiled, self.tracker.muted = module, True
            self.compiled.add(id(inner))
        self.tracker.enter(number, _next_node(), in_backward, recursive)

    @never_compiled
    def _leave(self, module: nn.Module, number: int, kwargs: Any, output: object) -> None:
        if module is self._in_compiled:
            self._in_compiled, self.tracker.muted = None, False
            module = unwrapped(module)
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
        tensors = (output,) if type(output) is torch.Tensor else tensors_in(output)
        self.tracker.hook_graph([tensor.grad_fn for tensor in tensors], _graph_task() >= 0)

    def _follow_model(self) -> None:
        """Trainers move a model to its GPU after we were attached."""
        device = _CPU
        for weights, key in self._telltales:
            if (weight := weights.get(key)) is not None and not weight.is_cpu:
                device = weight.device
        if device != self._device:
            self.tracker.pause()
            self.resolve(wait=True)
            self._device, self._clock = device, gpu_clock.clock_for(device)
            self.tracker.use_clock(self._clock.tick if self._clock else None)

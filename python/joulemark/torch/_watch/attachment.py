"""The hooks and the Meter of one profiler, which go on and off together."""

import contextlib
import functools
import inspect
import os
import sys
import types
import weakref
from collections.abc import Iterator

import torch
from torch import nn

from joulemark._core import Error, LayerTracker
from joulemark._measure.meter import Meter
from joulemark.torch._watch import activities
from joulemark.torch._watch.history import History
from joulemark.torch._watch.intercept import intercepted
from joulemark.torch._watch.model import listed_names
from joulemark.torch._watch.passes import Passes
from joulemark.torch._watch.targets import Targets

_attached: list["Attachment"] = []


def _generate_methods(targets: Targets) -> set[types.FunctionType]:
    """One that yields its tokens has returned before its passes run, and so is left alone."""
    methods = (getattr(type(layer.module), "generate", None) for layer in targets.all_layers)
    return {
        method
        for method in methods
        if isinstance(method, types.FunctionType)
        and not inspect.isgeneratorfunction(method)
        and not inspect.iscoroutinefunction(method)
        and not inspect.isasyncgenfunction(method)
    }


def _may_run_unseen(modules: list[nn.Module], seen: set[int]) -> set[int]:
    """Any other module that was not seen simply did not run."""
    compiler = sys.modules.get("torch._dynamo.utils")
    if not seen or (compiler and compiler.counters["stats"]["unique_graphs"]):
        return set(map(id, modules))
    hiding = (torch.jit.ScriptModule, nn.DataParallel)
    found = set()
    for module in modules:
        has_fast_path = isinstance(module, nn.TransformerEncoderLayer) and id(module) in seen
        weights = module.parameters(recurse=False)
        if has_fast_path or isinstance(module, hiding) or any(w.grad is not None for w in weights):
            found |= set(map(id, module.modules()))
    # Attention uses the weights of this part of it, and never calls it.
    return found - {id(m.out_proj) for m in modules if isinstance(m, nn.MultiheadAttention)}


class Attachment:
    def __init__(self, targets: Targets, meter: Meter, owner: object, warm_ups: int | None) -> None:
        self._owner = weakref.ref(owner)
        self.history = History(warm_ups, bool(targets.optimizers))
        self.passes: Passes | None = None  # While it is on.
        self._targets = targets
        self._meter = meter
        self._undo = contextlib.ExitStack()
        self._process = os.getpid()
        self._seen: set[int] = set()
        self._compiled: set[int] = set()

    def tracker(self) -> LayerTracker | None:
        return self.passes.tracker if self.passes else None

    def turn_on(self) -> None:
        if self.passes:
            return
        # A notebook's cell that is run again loses the profiler that it attached before.
        for lost in [other for other in _attached if other._owner() is None]:
            lost.turn_off()
        if any(other._process == os.getpid() for other in _attached):
            raise Error(
                "another LayerProfiler is attached. Detach it first, or give one profiler all "
                "models in a torch.nn.ModuleDict."
            )
        targets = self._targets
        passes = Passes(targets.layers, targets.loss_layers, self.history)
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._meter)
            stack.enter_context(passes.hooked())
            stack.enter_context(activities.followed(passes.tracker, targets.optimizers))
            for function, name in targets.loss_functions.items():
                stack.enter_context(intercepted(function, functools.partial(passes.as_loss, name)))
            for function in _generate_methods(targets):
                stack.enter_context(intercepted(function, passes.as_generation))
            self._undo = stack.pop_all()
        self.passes = passes
        _attached.append(self)

    def turn_off(self) -> None:
        if self.passes:
            self._take_stock()
            self.passes = None
            _attached.remove(self)
            self._undo.close()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was_on = self.passes is not None
        self.turn_off()
        try:
            yield
        finally:
            if was_on:
                self.turn_on()

    def warnings(self) -> dict[str, str]:
        """By their codes: what the hooks could not see."""
        self._take_stock()
        layers = self._targets.all_layers
        found = {}
        wholes = [layer.module for layer in layers if id(layer.module) in self._compiled]
        accounted = self._seen | {id(part) for whole in wholes for part in whole.modules()}
        may_have_run = _may_run_unseen([layer.module for layer in layers], accounted)
        # A list of modules is often gone through, and never called itself.
        unseen = [
            layer.name
            for layer in layers
            if type(layer.module).forward is not nn.Module.forward
            and not any(id(part) in accounted for part in layer.module.modules())
            and id(layer.module) in may_have_run
        ]
        compiled = [layer.name for layer in layers if id(layer.module) in self._compiled]
        if compiled:
            found["layers-compiled"] = (
                f"torch.compile made one whole of {listed_names(compiled)}, so the layers within "
                "could not be seen. Profile the model uncompiled, or give `joulemark report "
                "--regions` a trace of torch.profiler."
            )
        if unseen:
            found["layers-unseen"] = (
                f"No call was seen of {listed_names(unseen)}. They may have run within "
                "torch.compile, TorchScript or a fused operation, or through `forward` itself. "
                "Any energy of theirs is with their caller, or in the rest."
            )
        gpus = {weight.device for weight in layers[0].module.parameters() if not weight.is_cpu}
        if len(gpus) > 1:
            found["layers-span-devices"] = (
                f"The model lies on {len(gpus)} devices, but layers are timed on the first alone. "
                "The figures of layers on the others are not sound; the totals are."
            )
        return found

    def _take_stock(self) -> None:
        if self.passes:
            self._seen |= self.passes.seen()
            self._compiled |= self.passes.compiled

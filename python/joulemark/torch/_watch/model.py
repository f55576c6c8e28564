"""The names of a model's modules."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from types import MethodType

from torch import nn

from joulemark._measure.compiler import is_compiled


@dataclasses.dataclass(frozen=True)
class Layer:
    name: str
    module: nn.Module


def unwrapped(module: nn.Module) -> nn.Module:
    while True:
        if is_compiled(module):
            module = module.get_submodule("_orig_mod")
        elif isinstance(module, nn.parallel.DistributedDataParallel):
            module = module.module
        else:
            return module


def layers_of(model: nn.Module, root_name: str | None = None) -> list[Layer]:
    """Each module once, parents first, as `named_modules` would name it without any wrapper."""
    found: dict[int, Layer] = {}

    def visit(module: nn.Module, name: str, prefix: str) -> None:
        module = unwrapped(module)
        if id(module) not in found:
            found[id(module)] = Layer(name, module)
            for attribute, child in module.named_children():
                visit(child, prefix + attribute, f"{prefix}{attribute}.")

    name = root_name or type(unwrapped(model)).__name__
    # A child may have the name of its parent's class.
    clashes = not root_name and name in dict(unwrapped(model).named_children())
    visit(model, f"{name}()" if clashes else name, f"{root_name}." if root_name else "")
    return list(found.values())


def parts_of_sequences(layers: list[Layer]) -> Iterator[tuple[nn.Module, nn.Module]]:
    """Each with its nn.Sequential, where that runs nothing else, and no part is used elsewhere."""
    known = {id(layer.module) for layer in layers}
    uses = collections.Counter(id(p) for layer in layers for p in layer.module._modules.values())
    for sequence in (layer.module for layer in layers):
        if not isinstance(sequence, nn.Sequential) or sequence.forward != MethodType(
            nn.Sequential.forward, sequence
        ):
            continue
        parts = [] if sequence._forward_hooks else list(sequence.children())
        if all(id(part) in known and uses[id(part)] == 1 for part in parts):
            yield from ((part, sequence) for part in parts)


def listed_names(names: Iterable[str], most: int = 5) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" * (len(quoted) > most))

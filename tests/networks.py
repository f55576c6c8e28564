"""Models for the tests of joulemark.torch, and ways to train and to compare them."""

import copy
import csv
import tempfile
import time

import pytest
import torch
from torch import nn

from joulemark.torch import LayerProfiler


class _Pause(torch.autograd.Function):
    @staticmethod
    def forward(context, x, forward, backward):
        context.seconds = backward
        time.sleep(forward)
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        time.sleep(context.seconds)
        return gradient, None, None


def pause(x, forward=0, backward=0):
    return _Pause.apply(x, forward, backward)


class Slow(nn.Linear):
    """It takes at least so many seconds in each direction."""

    def __init__(self, forward=0, backward=0):
        super().__init__(8, 8)
        self.pauses = forward, backward

    def forward(self, x):
        return pause(super().forward(x), *self.pauses)


class Net(nn.Module):
    """`run` is given the model and its input."""

    def __init__(self, run, **children):
        super().__init__()
        self.run = run
        for name, child in children.items():
            self.add_module(name, child)

    def forward(self, x):
        return self.run(self, x)


def mlp():
    return nn.Sequential(
        nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(8, 8)
    )


def resnet18():
    from transformers import ResNetConfig, ResNetForImageClassification

    sizes = {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]}
    return ResNetForImageClassification(ResNetConfig(layer_type="basic", num_labels=1000, **sizes))


def distilgpt2():
    from transformers import AutoModelForCausalLM

    try:
        return AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    except OSError as error:
        pytest.skip(f"distilgpt2 cannot be downloaded: {error}")


def batch():
    return torch.randn(4, 8)


def step(model):
    output = model(batch())
    output.square().sum().backward()
    return output


def state_of(model):
    gradients = {f"{name}.grad": weight.grad for name, weight in model.named_parameters()}
    return copy.deepcopy({**model.state_dict(), **gradients, "random": torch.get_rng_state()})


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def rows_of(profiler, by="module"):
    """By name and phase. They must add up to the total."""
    with tempfile.NamedTemporaryFile() as file:
        profiler.to_csv(file.name, by)
        with open(file.name) as lines:  # noqa: PTH123
            listed = list(csv.DictReader(lines))
    words = {"true": True, "false": False, "": None}
    for row in listed:
        for key in row.keys() - {"name", "module_type", "phase"}:
            row[key] = words[row[key]] if row[key] in words else float(row[key])
    total = profiler.report().to_dict()["joules"]
    assert sum(row["self_joules"] for row in listed) == pytest.approx(total)
    return {(row["name"], row["phase"]): row for row in listed}


def calls_of(profiler):
    return {key: row["count"] for key, row in rows_of(profiler).items() if row["count"]}


def codes_of(profiler):
    return {entry["code"]: entry["message"] for entry in profiler.report().to_dict()["warnings"]}


def profiled(model, train=step, **options):
    """Trains the model with a profiler and a copy without, and checks that nothing differs."""
    results = []
    twin = copy.deepcopy(model)
    torch.manual_seed(1)
    results.append((train(twin), state_of(twin)))
    torch.manual_seed(1)
    with LayerProfiler(model, **options) as profiler:
        output = train(model)
    results.append((output, state_of(model)))
    assert_identical(*results)
    return profiler

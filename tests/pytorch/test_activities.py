import functools
import inspect
import time

import pytest
import torch
from torch import load, nn, save
from torch.nn import functional
from torch.utils.data import DataLoader

import joulemark as jm
from joulemark.torch import LayerProfiler
from networks import batch, calls_of, mlp, pause, rows_of, step

PAUSE = 0.2


class SlowData:
    def __len__(self):
        return 4

    def __getitem__(self, index):
        time.sleep(PAUSE / 2)
        return torch.randn(8)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_data_preprocessing_and_checkpoints_are_found(tmp_path, workers):
    model = mlp()
    with LayerProfiler(model) as profiler:
        for x in DataLoader(SlowData(), 2, num_workers=workers):
            with profiler.phase("preprocess"):
                time.sleep(0.01)
            model(x)
        save(model.state_dict(), tmp_path / "checkpoint")
        model.load_state_dict(load(tmp_path / "checkpoint"))
    rows = rows_of(profiler)
    assert PAUSE < rows["data", "data"]["seconds"] <= profiler.report().to_dict()["seconds"]
    assert rows["preprocess", "preprocess"]["count"] == 2
    assert rows["save", "save"]["count"] == rows["load", "load"]["count"] == 1
    assert "waited for data" in profiler.advice()[0]


def squared(output, target, *, scale=2):
    return pause(scale * (output - target).square().sum(), backward=PAUSE)


def closure_over(scale):
    return lambda output, target: scale * squared(output, target)


class Callable:
    def __call__(self, output, target):
        return squared(output, target)


class Module(nn.Module):
    def forward(self, output, target):
        return squared(output, target)


@pytest.mark.parametrize(
    ("loss", "name"),
    [
        (Module(), "Module"),
        (squared, "squared"),
        (functools.partial(squared, scale=3), "squared"),
        (closure_over(3), "<lambda>"),
        (Callable(), "Callable"),
    ],
)
def test_the_loss_may_be_a_module_or_any_python_function(loss, name):
    model, x = mlp().eval(), batch()
    expected, signature = loss(model(x), x).item(), inspect.signature(loss)
    with LayerProfiler(model, loss=loss) as profiler:
        assert inspect.signature(loss) == signature
        loss(model(x), x).backward()
    rows = rows_of(profiler)
    assert rows[name, "loss"]["count"] == 1
    assert rows[name, "backward"]["seconds"] >= PAUSE
    assert profiler.losses() == {0: expected}
    assert loss(model(x), x).item() == expected


def test_a_loss_may_call_the_model():
    def loss(model, x):
        return squared(model(x), x)

    model = mlp()
    with LayerProfiler(model, loss=loss) as profiler:
        for _ in range(2):
            loss(model, batch()).backward()
    rows = rows_of(profiler)
    assert [rows["0", phase]["count"] for phase in ("forward", "backward")] == [2, 2]
    assert rows["loss", "loss"]["count"] == 2
    assert rows["loss", "backward"]["seconds"] >= 2 * PAUSE
    assert list(profiler.losses()) == [0, 1]
    assert set(profiler.to_pandas("pass")["pass"]) == {0, 1}
    profiler.isolate(1)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_still_reads_a_loss_function():
    def error(output, target):
        return functional.mse_loss(output, target)

    with LayerProfiler(mlp(), loss=functional.mse_loss):
        assert torch.jit.script(error)(torch.ones(2), torch.zeros(2)) == 1
    assert not hasattr(functional.mse_loss, "__wrapped__")


def test_a_profiler_that_was_lost_while_attached_makes_way():
    model = mlp()
    LayerProfiler(model).attach()
    with LayerProfiler(model) as profiler:
        step(model)
    assert calls_of(profiler)["0", "forward"] == 1
    assert not torch.nn.modules.module._has_any_global_hook()


@pytest.mark.real_clock
def test_a_long_run_keeps_an_even_sample_of_its_losses():
    model, x = nn.Linear(8, 8), batch()
    with LayerProfiler(model, loss=functional.mse_loss) as profiler:
        for _ in range(5000):
            functional.mse_loss(model(x), x)
    assert list(profiler.losses()) == list(range(0, 5000, 2))


def test_only_the_given_optimizer_counts_and_not_its_closure():
    model = mlp()
    given, other = (torch.optim.SGD(model.parameters(), 0.1) for _ in range(2))
    with LayerProfiler(model, optimizer=given) as profiler:
        given.step(lambda: pause(step(model), PAUSE))
        other.step()
    rows = rows_of(profiler)
    assert rows["optimizer", "optimizer"]["count"] == rows["0", "backward"]["count"] == 1
    assert rows["(rest)", ""]["seconds"] >= PAUSE


def test_attaching_again_goes_on_without_the_pause():
    model = mlp()
    profiler = LayerProfiler(model, devices="cpu")
    for _ in range(2):
        with profiler:
            step(model)
        step(model)
        assert set(rows_of(profiler, "device")) >= {("cpu:0", "forward")}
    assert calls_of(profiler)["0", "forward"] == 2
    assert [device["id"] for device in profiler.report().to_dict()["devices"]] == ["cpu:0"]


@pytest.mark.parametrize(
    ("misuse", "kind", "words"),
    [
        (lambda _: LayerProfiler([mlp()]), TypeError, "ModuleDict"),
        (lambda _: LayerProfiler(mlp(), loss=nn.MSELoss), TypeError, r"nn.MSELoss\(\)"),
        (lambda _: LayerProfiler(mlp(), loss=torch.sum), TypeError, "function of your own"),
        (lambda _: LayerProfiler(mlp(), optimizer="sgd"), TypeError, "Optimizer"),
        (lambda _: LayerProfiler(mlp()).attach(), jm.Error, "another LayerProfiler"),
        (lambda _: LayerProfiler(mlp()).table(), jm.Error, "attach"),
        (lambda profiler: profiler.phase("eval"), ValueError, "joulemark.region"),
        (lambda profiler: profiler.table("layer"), jm.Error, "module, block"),
        (lambda profiler: profiler.isolate(), jm.Error, "no pass"),
        (lambda profiler: profiler.isolate(0), ValueError, "seconds"),
    ],
)
def test_misuse_names_its_remedy(misuse, kind, words):
    with LayerProfiler(mlp()) as profiler, pytest.raises(kind, match=words):
        misuse(profiler)

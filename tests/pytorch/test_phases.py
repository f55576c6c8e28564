"""Evaluation, warm-up, repeated blocks, and modules that did not run."""

import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.utils.checkpoint import checkpoint

from joulemark.torch import LayerProfiler
from networks import rows_of

X = torch.randn(4, 8)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8))

    def forward(self, x):
        return x + self.mlp(x)


class Model(nn.Module):
    def __init__(self, delays=()):
        super().__init__()
        self.h = nn.ModuleList(Block() for _ in range(3))
        self.spare = nn.Linear(8, 8)
        self.delays = list(delays)

    def forward(self, x):
        time.sleep(self.delays.pop(0) if self.delays else 0)
        for block in self.h:
            x = block(x)
        return x


def train(model, steps, loss=torch.mean):
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    for _ in range(steps):
        loss(model.train()(X)).backward()
        optimizer.step()


def counts(profiler, name):
    return {key[1]: row["count"] for key, row in rows_of(profiler).items() if key[0] == name}


def test_evaluation_is_a_phase_with_its_loss():
    model, loss = Model(), nn.MSELoss()
    with LayerProfiler(model, loss) as profiler:
        for _ in range(2):
            train(model, 3, lambda output: loss(output, X))
            with torch.inference_mode():
                loss(model.eval()(X), X)
        with profiler.phase("evaluate"):
            model.train()(X)
    assert counts(profiler, "h.1") == {"forward": 6, "backward": 6, "evaluate": 3}
    assert counts(profiler, "MSELoss") == {"loss": 6, "backward": 6, "evaluate": 2}
    assert profiler.to_pandas("pass")["pass"].max() == 8


def test_a_teacher_and_a_model_that_only_predicts_are_not_evaluated():
    both = nn.ModuleDict({"student": Model(), "teacher": Model().eval().requires_grad_(False)})
    optimizer = torch.optim.SGD(both["student"].parameters(), 0.1)
    with LayerProfiler(both, optimizer=optimizer) as profiler, torch.no_grad():
        both["student"].eval()(X)
        both["teacher"](X)
    assert counts(profiler, "student") == {"evaluate": 1}
    assert counts(profiler, "teacher") == {"forward": 1}
    with LayerProfiler(both) as profiler, torch.no_grad():
        both["student"](X)
    assert counts(profiler, "student") == {"forward": 1}


@pytest.mark.real_clock
@pytest.mark.parametrize(
    ("delays", "warmup", "left_out"),
    [([1.5], None, 1), ([1.5], 0, 0), ([0.7, 0.7], None, 0), ([], None, 0), ([], 2, 2)],
)
def test_a_warm_up_has_a_row_of_its_own(delays, warmup, left_out):
    model = Model(delays)
    with LayerProfiler(model, warmup=warmup) as profiler:
        train(model, 5)
    kept = 5 - left_out
    assert counts(profiler, "h.0") == {"forward": kept, "backward": kept}
    assert counts(profiler, "optimizer") == {"optimizer": kept}
    assert counts(profiler, "warmup") == ({"warmup": left_out} if left_out else {})
    rows = rows_of(profiler)
    slow = rows["warmup", "warmup"] if left_out else rows["Model", "forward"]
    assert slow["seconds"] >= sum(delays)
    total = sum(row["self_joules"] for row in rows.values())
    assert total == pytest.approx(profiler.report().joules)
    assert sorted(set(profiler.to_pandas("pass")["pass"])) == list(range(left_out, 5))


def test_a_lone_slow_pass_keeps_its_layers():
    model = Model([0.6])
    with LayerProfiler(model, warmup=None) as profiler:
        model(X)
        assert profiler.report().region("h.0").count == 1


def test_a_warm_up_ends_within_a_loss_that_calls_the_model():
    model = Model()

    def loss(x):
        return model(x).mean()

    with LayerProfiler(model, loss, warmup=1) as profiler:
        for _ in range(3):
            loss(X).backward()
    assert counts(profiler, "h.0") == {"forward": 2, "backward": 2}


def test_repeated_blocks_are_one_row():
    model = Model()
    with LayerProfiler(model) as profiler:
        train(model, 2)
    blocks = profiler.to_pandas("block").query("phase == 'forward'").set_index("name")
    assert list(blocks.index) == ["Model", "h.*", "h.*.mlp", *(f"h.*.mlp.{i}" for i in range(3))]
    single = [rows_of(profiler)[f"h.{i}.mlp", "forward"]["joules"] for i in range(3)]
    assert tuple(blocks.loc["h.*.mlp", ["count", "joules"]]) == (6, pytest.approx(sum(single)))
    assert "h.*.mlp" in profiler.table()
    assert "h.2.mlp" in profiler.table("module")


def test_a_module_that_did_not_run_is_no_warning(machine):
    # In a process of its own, because anything that was ever compiled might hide a module.
    source = """
        import torch
        from joulemark.torch import LayerProfiler
        model = torch.nn.ModuleDict({"used": torch.nn.Linear(2, 2), "spare": torch.nn.Linear(2, 2)})
        for bypassed in (False, True):
            with LayerProfiler(model) as profiler:
                x = model["used"](torch.ones(2))
                (model["spare"].forward(x) if bypassed else x).sum().backward()
            say("layers-unseen" in [w["code"] for w in profiler.report().to_dict()["warnings"]])
    """
    assert machine.python(source) == [False, True]


def test_tensorboards_tags_do_not_depend_on_the_figures(tmp_path):
    tags = []
    for name, delay in (("fast", 0), ("slow", 0.3)):
        model = Model([delay] * 3)
        with LayerProfiler(model) as profiler:
            train(model, 3)
        profiler.to_tensorboard(tmp_path / name)
        found = EventAccumulator(str(tmp_path / name)).Reload().Tags()
        tags.append({kind: set(found[kind]) for kind in ("scalars", "histograms", "images")})
    assert tags[0] == tags[1]
    assert "forward joules per pass/h.0" in tags[0]["scalars"]


def test_checks_before_training_do_not_use_up_the_warm_up():
    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with LayerProfiler(model, optimizer=optimizer, warmup=2) as profiler:
        with torch.no_grad():
            model.eval()(X)
            model(X)
        train(model, 3)
    assert counts(profiler, "h.0") == {"evaluate": 2, "forward": 1, "backward": 1}


def test_a_checkpointed_model_in_eval_mode_is_still_trained():
    model = Model().eval()
    with LayerProfiler(model, optimizer=torch.optim.SGD(model.parameters(), 0.1)) as profiler:
        checkpoint(model, X.clone().requires_grad_(), use_reentrant=True).sum().backward()
    assert counts(profiler, "h.0").keys() == {"forward", "recompute", "backward"}


class Slow(nn.Module):
    def forward(self, x):
        time.sleep(0.05)
        return x


class Picker(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Sequential(nn.Sequential(Slow(), nn.ReLU()), nn.Sequential(nn.Tanh()))

    def forward(self, x):
        x = self.inner(x)
        time.sleep(0.3)
        x = self.inner[1](x)  # Without its sequence.
        time.sleep(0.3)
        return x


def test_the_parts_of_a_sequence_end_with_it_or_with_the_next():
    model = Picker()
    with LayerProfiler(model) as profiler:
        model(X)
    paths = [region["path"] for region in profiler.report().to_dict()["regions"]]
    assert [path.removeprefix("model/forward/Picker/") for path in paths[3:]] == [
        "inner",
        "inner/inner.0",
        "inner/inner.0/inner.0.0",
        "inner/inner.0/inner.0.1",
        "inner/inner.1",
        "inner/inner.1/inner.1.0",
        "inner.1",
        "inner.1/inner.1.0",
    ]
    rows = rows_of(profiler)
    assert rows["inner.0.0", "forward"]["seconds"] >= 0.05
    assert rows["Picker", "forward"]["self_seconds"] >= 0.6

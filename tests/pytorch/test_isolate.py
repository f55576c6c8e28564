import collections
import random
import types

import numpy
import pytest
import torch
from torch import nn

from harness import near
from joulemark.torch import LayerProfiler
from networks import (
    Net,
    Slow,
    assert_identical,
    batch,
    codes_of,
    mlp,
    pause,
    rows_of,
    state_of,
    step,
)

pytestmark = pytest.mark.real_clock


@pytest.fixture
def _nothing_to_watch(tmp_path, monkeypatch):
    """Watching resolves any layer under the steady fake CPU, and none without a sensor."""
    monkeypatch.setenv("JOULEMARK_SYSFS_ROOT", str(tmp_path))


replayed = pytest.mark.usefixtures("_nothing_to_watch")

SETUP = """
    import torch, networks
    from fakes import layers
    from joulemark.torch import LayerProfiler
    from joulemark._measure import gpu_clock
    queue = layers.Queue(late={late})
    if {late}:
        gpu_clock.clock_for = lambda device: gpu_clock.EventClock(queue, device)
        jm._measure.gpu_sync.synchronize = queue.synchronize
    def figures():
        rows = networks.rows_of(profiler)
        return {{" ".join(key): row for key, row in rows.items()}}
    def truth():
        return {{" ".join(key): joules for key, joules in queue.true_joules.items()}}
"""


@pytest.mark.parametrize("late", [False, True])
def test_layers_that_watching_cannot_separate_are_right_after_isolating(loaded, late):
    script = """
    model = layers.burners(
        queue,
        hot=((400, 0.006), (350, 0.009)),
        cool=((130, 0.009), (180, 0.012)),
        warm=((280, 0.004), (390, 0.005)),
    )
    with LayerProfiler(model, devices="gpu") as profiler:
        for _ in range(60):
            networks.step(model)
        say([queue.waits, queue.longest_lag])
    say(truth())
    say([figures(), profiler.advice()])
    profiler.isolate(8)
    say([figures(), profiler.table()])
    """
    said = loaded.python(SETUP.format(late=late) + script)
    (waits, lag), truth, (watched, advice), (isolated, table) = said
    assert waits == 0
    assert (lag > 0.5) == late
    assert not all(watched[key]["resolved"] for key in truth)
    assert "isolate()" in advice[-1]
    assert {key: isolated[key]["joules"] for key in truth} == near(truth, 10)
    assert all(isolated[key]["isolated"] for key in truth)
    assert "isolated" in table
    totals = [sum(row["self_joules"] for row in rows.values()) for rows in (watched, isolated)]
    assert totals[0] == pytest.approx(totals[1])


def test_spans_are_in_the_time_of_a_gpu_that_runs_late(loaded):
    script = """
    model = layers.burners(queue, a=((400, 0.5), (150, 0.7)), b=((200, 0.6), (300, 0.4)))
    networks.step(torch.nn.Linear(8, 8))
    with LayerProfiler(model, devices="gpu") as profiler:
        networks.step(model)
        with profiler.phase("data"):
            sleep(0.3)  # The GPU still has work, so it does not wait for this.
        queue.synchronize()
        with profiler.phase("preprocess"):
            sleep(0.5)
        queue.capturing = True
        with profiler.phase("save"):
            sleep(0.1)
        queue.capturing = False
    say([truth(), figures(), profiler.advice()])
    """
    [(truth, rows, advice)] = loaded.python(SETUP.format(late=True) + script)
    assert {key: rows[key]["joules"] for key in truth} == near(truth, 5)
    assert (
        rows["data data"]["seconds"] == rows["save save"]["seconds"] == pytest.approx(0, abs=1e-5)
    )
    assert rows["preprocess preprocess"]["joules"] >= 45
    assert "waited for data" in advice[0]


class Restless(nn.Module):
    """Each call changes all that it can."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(4, 8, max_norm=0.1)
        self.count, self.history = 0, collections.deque()
        self.sums, self.generator = {"all": [torch.zeros(1)]}, torch.Generator()

    def forward(self, x):
        self.count += 1
        self.history.append(random.random() + numpy.random.rand())
        self.table.weight.data += 1
        self.sums["all"][0] += torch.rand(1, generator=self.generator)
        return x.add_(self.table(torch.arange(4)))


def test_isolating_leaves_the_model_its_input_and_all_random_state_alone():
    model, x = nn.Sequential(Restless(), mlp()), batch()
    with LayerProfiler(model) as profiler:
        model(x).sum().backward()
        model.eval()

        def everything():
            plain = [model[0].count, len(model[0].history), model[1][3].training]
            draws = [*random.getstate()[1], *numpy.random.get_state()[1].tolist()]
            nested = model[0].sums["all"][0].clone(), model[0].generator.get_state()
            return state_of(model), x.clone(), plain, draws, nested

        before = everything()
        profiler.isolate(2.5)
        profiler.try_skipping(lambda: model(batch()).sum().backward() or 0, [])
        assert_identical(everything(), before)
        model(x)
    assert rows_of(profiler)["0", "forward"]["count"] == 2
    assert profiler.report().to_dict()["seconds"] < 2


def test_a_graph_made_before_isolating_still_runs():
    model = mlp()
    with LayerProfiler(model) as profiler:
        output = model(batch())
    profiler.isolate(1)
    output.sum().backward()
    assert model[0].weight.grad is not None


@replayed
def test_twins_are_replayed_once_and_what_is_left_out_is_named(capsys):
    class Picky(Slow):
        def forward(self, x, options):
            return super().forward(x)

    children = {
        "picky": Picky(0.2),
        "twins": nn.Sequential(Slow(0.05), Slow(0.05)),
        "z": Slow(0.02),
    }
    model = Net(lambda net, x: net.z(net.twins(net.picky(x, object()))), **children)
    with LayerProfiler(model) as profiler, torch.no_grad():
        model(batch())
    profiler.isolate(1.05, progress=True)
    rows, codes = rows_of(profiler), codes_of(profiler)
    assert rows["twins.0", "forward"]["isolated"]
    assert rows["twins.1", "forward"]["isolated"]
    assert not rows["z", "forward"]["isolated"]
    assert "'picky'" in codes["replay-failed"]
    assert "'z'" in codes["replay-out-of-time"]
    assert "Isolating layers [" in capsys.readouterr().err


def test_skipping_a_block_shows_the_energy_saved_and_the_metric_lost(loaded):
    script = """
    none = (100, 0)
    model = layers.burners(queue, big=((400, 0.03), none), small=((200, 0.02), none))
    model.append(torch.nn.Linear(8, 2))
    def evaluate():
        queue.true_joules.clear()
        model(networks.batch())
        return torch.tensor(len(queue.true_joules) / 2)
    with LayerProfiler(model, devices="gpu") as profiler:
        model(networks.batch())
    say([vars(block) for block in profiler.try_skipping(evaluate)])
    say([profiler.advice(), "forward" in vars(model.big), profiler.report().to_dict()["seconds"]])
    """
    blocks, (advice, patched, seconds) = loaded.python(SETUP.format(late=True) + script)
    assert [(block["name"], block["baseline_metric"], block["metric"]) for block in blocks] == [
        ("big", 1, 0.5),
        ("small", 1, 0.5),
    ]
    assert [block["joules_saved"] for block in blocks] == near([12, 4], 10)
    assert advice[-2].startswith("Skipping 'big' saves 7")
    assert not patched
    assert seconds < 2


def test_skipping_refuses_what_changes_shape_and_an_evaluation_without_a_number():
    model = nn.Sequential(Slow(), nn.Linear(8, 2))
    with LayerProfiler(model) as profiler:
        step(model)
    with pytest.raises(ValueError, match="'1', 'typo' cannot be skipped"):
        profiler.try_skipping(lambda: 1, ["0", "1", "typo"])
    with pytest.raises(TypeError, match="one number, not a dict"):
        profiler.try_skipping(lambda: {"loss": 1})


def test_a_block_that_the_evaluation_never_calls_is_not_said_to_be_harmless():
    model = nn.Sequential(Slow(), Slow())
    with LayerProfiler(model) as profiler:
        step(model)
    [block] = profiler.try_skipping(lambda: model[0](batch()).sum(), ["1"])
    assert block.metric is None
    assert "never called" in str(block)


class Configured(nn.Module):
    def __init__(self, **attributes):
        super().__init__()
        vars(self).update(attributes)

    def forward(self, x):
        return pause(x, 0.01)


def test_layers_that_differ_in_any_setting_are_not_twins():
    shared, other = types.SimpleNamespace(window=1), types.SimpleNamespace(window=9)
    settings = [{"config": shared, "layer_idx": index} for index in range(2)]
    settings += [{"config": other}, {"_repeats": 1}, {"_repeats": 2}, {"expert_idx": 1}]
    model = nn.Sequential(*(Configured(**setting) for setting in settings))
    with LayerProfiler(model) as profiler:
        model(batch())
    groups = profiler._capture(map(str, range(6)))
    assert [len(twins.layers) for twins in groups] == [2, 1, 1, 1, 1]


@pytest.mark.parametrize(("sizes", "usual"), [([1] + [20] * 7, True), ([20, 1, 1], False)])
@replayed
def test_a_usual_call_is_replayed_and_another_is_not_trusted(sizes, usual):
    model = Net(lambda net, x: pause(x, 0.01 * len(x)))
    with LayerProfiler(model) as profiler:
        for size in sizes:
            model(torch.zeros(size))
    profiler.isolate(1)
    assert ("replay-unlike" not in codes_of(profiler)) == usual
    row = rows_of(profiler)["Net", "forward"]
    assert (row["error_joules"] > 0.25 * row["joules"]) != usual


@pytest.mark.parametrize(
    ("given", "take"),
    [
        (lambda: {"x": batch()}, lambda inputs: inputs.pop("x")),
        (lambda: collections.UserDict(x=batch()), lambda inputs: inputs.pop("x")),
        (lambda: types.SimpleNamespace(x=batch()), lambda inputs: vars(inputs).pop("x")),
        (lambda: nn.utils.rnn.pack_sequence([batch()]), lambda inputs: inputs.data),
    ],
)
@replayed
def test_batches_of_any_kind_are_replayed_as_they_were_given(given, take):
    model = Net(lambda net, inputs: pause(net.a(take(inputs)), 0.01), a=Slow(0.01))
    with LayerProfiler(model) as profiler:
        model(given())
    with torch.inference_mode():
        profiler.isolate(2.5)
    assert rows_of(profiler)["a", "forward"]["isolated"]
    assert "replay-failed" not in codes_of(profiler)


def test_a_figure_that_watching_has_resolved_is_not_given_up_for_a_worse_replay(loaded):
    script = """
    model = layers.burners(queue, hot=((400, 0.7), (350, 0.01)), cool=((130, 0.7), (180, 0.01)))
    with LayerProfiler(model, devices="gpu") as profiler:
        for _ in range(3):
            networks.step(model)
    say([truth(), figures()])
    model.hot.forward_load = (250, 0.1)  # As if something else had the machine.
    profiler.isolate(5)
    say(figures())
    """
    (truth, watched), isolated = loaded.python(SETUP.format(late=False) + script)
    before, after = watched["hot forward"], isolated["hot forward"]
    assert after["joules"] == pytest.approx(before["joules"])
    assert after["joules"] == near(truth["hot forward"], 5)
    assert after["error_joules"] == pytest.approx(before["error_joules"])
    assert after["resolved"]
    assert not after["isolated"]

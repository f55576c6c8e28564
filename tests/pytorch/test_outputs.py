import collections
import sys
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import joulemark as jm
from harness import ROOT, near
from joulemark.torch import LayerProfiler
from networks import Slow, batch, rows_of

HOSTILE = "=<script>"


@pytest.fixture
def profiler(tmp_path):
    layers = {"first": Slow(0.02, 0.02), HOSTILE: Slow(0.03), "act": nn.Tanh()}
    model, loss = nn.Sequential(collections.OrderedDict(layers)), nn.MSELoss()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with LayerProfiler(model, loss, optimizer, output=tmp_path / "recording") as profiler:
        for _ in range(5):
            loss(model(batch()), batch()).backward()
            optimizer.step()
    return profiler


def events_in(folder):
    return EventAccumulator(str(folder), {"scalars": 0, "histograms": 0}).Reload()


@pytest.mark.real_clock
def test_every_grouping_adds_up_and_passes_add_up_to_their_rows(profiler):
    assert rows_of(profiler, "type")["Slow", "forward"]["count"] == 10
    assert rows_of(profiler, "phase")["backward", "backward"]["count"] == 5
    devices = profiler.to_pandas("device").groupby("name").self_joules.sum()
    assert devices["cpu:0"] == near(8 * devices["ram:0"], 10)
    rows = profiler.to_pandas().set_index(["name", "phase"]).drop(("(rest)", ""))
    passes = profiler.to_pandas("pass").groupby(["name", "phase"])
    assert passes.joules.sum().to_dict() == pytest.approx(rows.joules.to_dict())
    assert passes["pass"].agg(list)["first", "backward"] == [0, 1, 2, 3, 4]
    assert rows.joules_per_call["first", "forward"] == rows.joules["first", "forward"] / 5


def test_a_short_table_keeps_the_costliest_rows_and_the_rest(profiler):
    table = profiler.table(rows=5)
    assert "smaller rows)" in table
    assert "(rest)" in table
    assert HOSTILE in table
    assert "Tanh" not in table


def test_names_stay_text_in_csv_and_html(profiler, tmp_path):
    for by in ("module", "pass"):
        profiler.to_csv(tmp_path / "rows.csv", by)
        assert f"'{HOSTILE}," in (tmp_path / "rows.csv").read_text()
    jm.load(tmp_path / "recording").plot(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert HOSTILE not in page
    assert page.count("<script>") == 1  # The flame graph's.
    assert "Flame graph of layers" in page
    assert "  =&lt;script&gt;" in page
    assert "Energy by layer" in page
    assert "The costliest layers" in page


@pytest.mark.real_clock
def test_tensorboard_reads_what_a_profiler_writes(profiler, tmp_path):
    profiler.to_tensorboard(tmp_path / "board")
    events = events_in(tmp_path / "board")
    tags = events.Tags()
    rows = profiler.to_pandas()
    spent = sum(event.value for event in events.Scalars("joules per pass/all"))
    assert spent == near(rows.joules[rows.depth == 0][:-1].sum())
    [first] = [tag for tag in tags["scalars"] if tag.startswith("forward joules per pass/first")]
    assert [event.step for event in events.Scalars(first)] == [0, 1, 2, 3, 4]
    assert events.Histograms(first)[0].histogram_value.num == 5
    losses = events.Scalars("loss/by joule")
    assert [event.value for event in losses] == pytest.approx(list(profiler.losses().values()))
    assert losses[-1].step == round(spent)
    assert {"figures/Energy by layer", "figures/Loss against energy"} <= set(tags["images"])
    assert events.Images("figures/Energy by layer")[0].encoded_image_string.startswith(b"\x89PNG")
    assert b"(rest)" in events.Tensors("tables/Layers")[0].tensor_proto.string_val[0]


def test_the_plot_command_writes_for_tensorboard(machine):
    golden = ROOT / "tests/golden/v1"
    machine.call("plot", golden, "--tensorboard", "one")
    assert events_in(machine.folder / "one").Scalars("watts by millisecond/gpu:0")
    machine.call("plot", golden, golden, "--tensorboard", "two", "-o", "a.png")
    assert len([path for path in (machine.folder / "two").iterdir() if path.is_dir()]) == 2
    assert "a.png" in machine.refusal("plot", golden, "--tensorboard", "a.png")


def test_the_example_ends_in_a_report(machine):
    out = machine.call(ROOT / "examples/layers.py", "report.html", program=sys.executable).stdout
    assert "isolated" in out
    assert "within it, are '2' (Conv2d)" in out
    assert "Energy by layer" in (machine.folder / "report.html").read_text()


def test_a_short_table_reaches_down_to_a_costly_leaf():
    class Leaf(torch.nn.Module):
        def forward(self, values):
            time.sleep(0.05)
            return values

    model = Leaf()
    for _ in range(6):
        model = torch.nn.Sequential(torch.nn.Identity(), model)
    with LayerProfiler(model) as deep:
        model(torch.zeros(1))
    assert "Leaf" in deep.table(rows=3)
    assert "Identity" not in deep.table(rows=3)

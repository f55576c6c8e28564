import contextlib
import copy
import io
import pickle
import sys
import threading
import warnings

import pytest
import torch
from torch import nn
from torch.nn.modules import module as registry
from torch.utils.checkpoint import checkpoint

import joulemark as jm
from joulemark._measure import gpu_clock
from joulemark.torch import LayerProfiler
from networks import (
    Net,
    Slow,
    assert_identical,
    batch,
    calls_of,
    codes_of,
    mlp,
    pause,
    profiled,
    resnet18,
    rows_of,
    step,
)

PAUSE = 0.2  # So long that a busy machine cannot fake it.


def slow_rows(profiler):
    return {key for key, row in rows_of(profiler).items() if row["self_seconds"] >= PAUSE}


def test_each_module_at_any_depth_is_a_region_in_each_phase():
    model = Net(lambda net, x: net.body(x), body=mlp())
    profiler = profiled(model, lambda net: [step(net) for _ in range(3)])
    names = ["Net", "body", *(f"body.{index}" for index in range(5))]
    phases = ("forward", "backward")
    assert calls_of(profiler) == {(name, phase): 3 for name in names for phase in phases}
    regions = {region["path"]: region for region in profiler.report().to_dict()["regions"]}
    relu = regions["model/backward/Net/body/body.2"]
    assert (relu["name"], relu["phase"], relu["module_type"]) == ("body.2", "backward", "ReLU")


def test_time_goes_to_the_layer_and_direction_that_took_it():
    def residual(net, x):
        hidden = net.first(x)
        hidden += net.branch(hidden.clone()).relu_()
        return net.last(pause(hidden, backward=PAUSE))

    model = Net(residual, first=Slow(PAUSE), branch=Slow(backward=PAUSE), last=Slow())
    slow = {("first", "forward"), ("branch", "backward"), ("Net", "backward")}
    assert slow_rows(profiled(model)) == slow


@pytest.mark.parametrize("feeds_it", [False, True])
def test_the_backward_pass_of_another_model_is_in_the_rest(feeds_it):
    other = Slow(backward=PAUSE)

    def train(model):
        hidden = other(batch())
        (model(hidden) if feeds_it else model(batch()) + hidden).sum().backward()

    profiler = profiled(mlp(), train)
    assert slow_rows(profiler) == {("(rest)", "")}
    assert calls_of(profiler)["Sequential", "backward"] == 1


def test_a_model_may_call_itself():
    def halve(net, x):
        return net.leaf(x) if len(x) == 1 else torch.cat([net(half) for half in x.chunk(2)])

    profiler = profiled(Net(halve, leaf=Slow(PAUSE / 4, PAUSE / 4)))
    rows = rows_of(profiler)
    assert slow_rows(profiler) == {("leaf", "forward"), ("leaf", "backward")}
    assert (rows["Net", "forward"]["count"], rows["leaf", "backward"]["count"]) == (7, 4)
    assert rows["Net", "forward"]["seconds"] < 2 * rows["leaf", "forward"]["seconds"]


def test_a_model_is_followed_when_its_weights_are_replaced(monkeypatch):
    devices = []
    monkeypatch.setattr(gpu_clock, "clock_for", lambda device: devices.append(device.type))
    model = nn.Linear(8, 8, device="meta")
    with LayerProfiler(model):
        step(model.to_empty(device="cpu"))
    assert devices == ["meta", "cpu"]


def test_arguments_that_cannot_be_kept_do_not_stop_training():
    class Pair(tuple):
        def __new__(cls, a, b):
            return super().__new__(cls, (a, b))

    model = Net(lambda net, pair: net.a(pair[0]), a=Slow())
    profiler = profiled(model, lambda net: net(Pair(batch(), 1)))
    assert calls_of(profiler)["a", "forward"] == 1


def test_a_shared_module_has_one_row_for_all_its_calls():
    shared = Slow(backward=PAUSE / 3)
    model = Net(lambda net, x: net.b(net.a(net.a(x))), a=shared, b=nn.Sequential(shared))
    profiler = profiled(model)
    calls = calls_of(profiler)
    assert (calls["a", "forward"], calls["a", "backward"], calls["b", "backward"]) == (3, 3, 1)
    assert slow_rows(profiler) == {("a", "backward")}


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda a, b: (a, None, [b]), lambda out: out[0] + out[2][0]),
        (lambda a, b: {"a": a, "more": {"b": b}, "n": 1}, lambda out: out["a"] + out["more"]["b"]),
        (lambda a, b: torch.distributions.Normal(a, b.exp()), lambda out: out.rsample()),
    ],
)
def test_results_may_be_tuples_dicts_and_objects(pack, unpack):
    model = Net(lambda net, x: pack(net.a(x), net.b(x)), a=Slow(), b=Slow(backward=PAUSE))
    profiler = profiled(model, lambda net: unpack(net(batch())).sum().backward())
    assert calls_of(profiler)["a", "backward"] == 1
    assert slow_rows(profiler) == {("b", "backward")}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients_there_is_only_a_forward_pass(mode):
    profiler = profiled(mlp().eval(), mode()(lambda net: net(batch())))
    assert {phase for _, phase in calls_of(profiler)} == {"forward"}
    profiler.isolate(1)
    assert "replay-failed" not in codes_of(profiler)


def test_autocast():
    def train(model):
        with torch.autocast("cpu", torch.bfloat16):
            output = model(batch())
        output.float().sum().backward()
        assert output.dtype == torch.bfloat16
        return output

    assert slow_rows(profiled(nn.Sequential(Slow(), Slow(0, PAUSE)), train)) == {("1", "backward")}


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing_shows_as_recomputing(reentrant):
    model = Net(
        lambda net, x: checkpoint(net.block, net.first(x), use_reentrant=reentrant),
        first=Slow(),
        block=nn.Sequential(Slow(PAUSE), Slow(backward=PAUSE), nn.Tanh()),
    )
    profiler = profiled(model)
    slow = {("block.0", "forward"), ("block.0", "recompute"), ("block.1", "backward")}
    assert slow_rows(profiler) == slow
    assert calls_of(profiler)["first", "backward"] == 1


def test_gradient_accumulation_with_one_backward_pass_or_several():
    def train(model):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        step(model)
        step(model)
        (model(batch()).sum() + model(batch()).sum()).backward()
        optimizer.step()

    calls = calls_of(profiled(mlp(), train))
    assert (calls["0", "forward"], calls["0", "backward"]) == (4, 4)
    assert calls["optimizer", "optimizer"] == 1


def test_gradients_of_gradients_and_function_transforms():
    def train(model):
        x = batch().requires_grad_()
        (gradient,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
        gradient.square().sum().backward()
        return torch.func.vmap(torch.func.grad(lambda row: model(row).sum()))(batch())

    profiler = profiled(nn.Sequential(nn.Linear(8, 8), nn.Tanh()), train)
    assert calls_of(profiler)["1", "forward"] == 2


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_an_exception_in_a_step_passes_through_and_later_steps_are_right(kind, direction):
    def fail(*_):
        raise kind("mine")

    def run(net, x):
        hidden = net.first(x)
        if failing and direction == "backward":
            hidden.register_hook(fail)
        return fail() if failing and direction == "forward" else net.last(hidden)

    model = Net(run, first=Slow(), last=Slow())
    with LayerProfiler(model) as profiler:
        failing = True
        with pytest.raises(kind, match="mine"):
            step(model)
        pause(batch(), PAUSE)
        failing = False
        step(model)
    assert slow_rows(profiler) == {("(rest)", "")}
    assert calls_of(profiler)["first", "backward"] == 1
    assert "model/forward/Net/Net" not in profiler.report().to_text()


def test_an_exception_that_leaves_the_block_keeps_what_was_measured():
    model = mlp()
    profiler = LayerProfiler(model)
    with pytest.raises(RuntimeError, match="shapes"), profiler:
        model(step(model)[:, :3])
    assert calls_of(profiler)["0", "forward"] == 2
    assert not registry._has_any_global_hook()


def test_it_leaves_no_trace_and_stays_out_of_copies():
    model = mlp()
    before = pickle.dumps(model), torch.save.__code__, dict(vars(torch.save)), warnings.filters[:]
    with LayerProfiler(model) as profiler:
        assert b"joulemark" not in pickle.dumps(model)
        step(copy.deepcopy(model))
        pending = model.eval()(batch())
        model.train()
    pending.sum().backward()
    assert "backward" not in {phase for _, phase in calls_of(profiler)}
    assert calls_of(profiler)["0", "forward"] == 1
    assert not registry._has_any_global_hook()
    assert (torch.save.__code__, vars(torch.save), warnings.filters) == before[1:]
    assert len(pickle.dumps(model)) == pytest.approx(len(before[0]), abs=40)
    torch.save(model, io.BytesIO())


def test_a_fused_path_stays_fused_and_the_report_says_what_it_hid():
    model = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    profiler = profiled(model, torch.no_grad()(lambda net: net(torch.randn(2, 4, 8))))
    assert "'self_attn'" in codes_of(profiler)["layers-unseen"]


def test_a_meter_that_starts_later_gets_the_layers_too():
    model = mlp()
    with LayerProfiler(model):
        step(model)
        with jm.Meter() as meter:
            step(model)
    assert meter.report().to_pandas().query("module_type == 'Linear'")["count"].sum() == 4


def test_training_may_run_in_a_thread_and_inside_a_region():
    model = mlp()

    def train():
        for _ in jm.steps(range(2)):
            step(model)

    with LayerProfiler(model) as profiler:
        thread = threading.Thread(target=train)
        thread.start()
        thread.join()
    assert calls_of(profiler)["4", "backward"] == 2
    paths = [region["path"] for region in profiler.report().to_dict()["regions"]]
    assert "step/model/forward/Sequential/0" in paths


@pytest.mark.parametrize("compiled_first", [False, True])
def test_under_compile_the_graph_stays_whole(compiled_first):
    graphs = []

    def backend(graph, _):
        graphs.append(len(graph.graph.nodes))
        return graph.forward

    def loss(output):
        return output.square().sum()

    torch.compiler.reset()
    model = Net(lambda net, x: loss(net.body(x)), body=mlp())
    twin = copy.deepcopy(model)
    torch.manual_seed(1)
    expected = step(torch.compile(twin, backend=backend, fullgraph=True))
    torch.compiler.reset()
    compiled = torch.compile(model, backend=backend, fullgraph=True)
    if compiled_first:
        step(compiled)
    torch.manual_seed(1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with LayerProfiler(compiled if compiled_first else model, loss=loss) as profiler:
            assert_identical(step(compiled), expected)
            step(compiled)
    torch.compiler.reset()
    step(torch.compile(twin, backend=backend, fullgraph=True))
    assert len(set(graphs)) == 1
    assert len(graphs) <= 3 + compiled_first
    assert calls_of(profiler) == {("Net", "forward"): 2, ("Net", "backward"): 2}
    assert "'Net'" in codes_of(profiler)["layers-compiled"]
    assert "layers-unseen" not in codes_of(profiler)


@pytest.mark.parametrize("breaks", [False, True])
def test_a_compiled_training_step_gets_no_further_graph_and_no_warning(breaks):
    def graphs_of(attached):
        graphs = []

        def run(net, x):
            hidden = net.a(x)
            if breaks:
                torch._dynamo.graph_break()
            return net.b(hidden)

        model = nn.Sequential(Net(run, a=mlp(), b=mlp()), nn.Tanh())
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        profiler = LayerProfiler(model, nn.functional.mse_loss)

        @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph.forward)
        def train(x):
            with profiler.phase("preprocess") if attached else contextlib.nullcontext():
                x = x * 2
            nn.functional.mse_loss(model(x), x).backward()
            optimizer.step()

        with profiler if attached else contextlib.nullcontext():
            for _ in range(3):
                train(batch())
        torch.compiler.reset()
        return len(graphs), profiler

    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(Dynamo|joulemark)")
        (plain, _), (count, profiler) = graphs_of(False), graphs_of(True)
    assert count == plain
    assert "torch.compile" in codes_of(profiler)["layers-unseen"]
    assert "region-open" not in codes_of(profiler)


def test_a_compiled_block_is_one_row_among_the_others():
    torch.compiler.reset()
    model = nn.Sequential(Slow(), torch.compile(mlp(), backend="eager", fullgraph=True), Slow())
    with LayerProfiler(model) as profiler:
        step(model)
    assert {name for name, _ in calls_of(profiler)} == {"Sequential", "0", "1", "2"}


def test_resnet_18_is_unchanged_bit_for_bit():
    def train(model):
        optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
        for _ in range(2):
            optimizer.zero_grad()
            output = model(torch.randn(2, 3, 64, 64), labels=torch.tensor([1, 2]))
            output.loss.backward()
            optimizer.step()
        return output.logits

    profiler = profiled(resnet18(), train)
    rows = rows_of(profiler, "type")
    assert rows["Conv2d", "forward"]["count"] == rows["Conv2d", "backward"]["count"] == 2 * 20
    assert len(profiler.losses()) == 2
    assert "layers-unseen" not in codes_of(profiler)


def test_distributed_data_parallel_on_two_ranks(machine):
    script = machine.script("""
        import copy, torch, networks
        from torch.nn.parallel import DistributedDataParallel
        from joulemark.torch import LayerProfiler
        rank = int(sys.argv[1])
        torch.distributed.init_process_group("gloo", "file://" + os.path.abspath("store"), rank=rank, world_size=2)
        model = DistributedDataParallel(networks.mlp())
        twin = DistributedDataParallel(copy.deepcopy(model.module))
        torch.manual_seed(rank)
        plain = [networks.step(twin) for _ in range(3)], networks.state_of(twin)
        torch.manual_seed(rank)
        with LayerProfiler(model) as profiler:
            outputs = [networks.step(model) for _ in range(3)]
        if rank == 0:
            profiler.isolate(1)
        networks.assert_identical((outputs, networks.state_of(model)), plain)
        networks.step(model)
        say([networks.calls_of(profiler)["4", "backward"], model.module[0].weight.grad.sum().item()])
        torch.distributed.destroy_process_group()
    """)  # noqa: E501
    machine.variables["GLOO_SOCKET_IFNAME"] = "lo"
    ranks = [machine.start(script, rank, program=sys.executable) for rank in range(2)]
    (first, first_errors), (second, second_errors) = (run.communicate(timeout=120) for run in ranks)
    assert first.startswith("[3.0, "), first_errors
    assert first == second, second_errors

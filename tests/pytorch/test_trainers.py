import json
import math
import sys
import time
import types

import lightning
import pytest
import torch
import transformers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import DataLoader

import joulemark as jm
from fakes.gpus import Gpu
from harness import ROOT, near
from joulemark.torch import LayerProfiler, huggingface
from joulemark.torch._work import Work
from joulemark.torch.lightning import EnergyCallback
from networks import assert_identical, codes_of, distilgpt2, rows_of

WATTS = 90
# Two of each sample's eight tokens are padding.
SAMPLES = [
    {"input_ids": ids, "labels": ids, "attention_mask": torch.tensor([1] * 6 + [0] * 2)}
    for ids in torch.arange(16 * 8).view(16, 8)
]


class Words(torch.nn.Embedding):
    def __init__(self, seconds):
        super().__init__(128, 2)
        self.seconds = seconds

    def forward(self, input_ids, attention_mask, labels):
        time.sleep(self.seconds)
        return {"loss": super().forward(input_ids).square().mean()}


def hf_trainer(model, folder, callbacks=(), **options):
    defaults = {"per_device_train_batch_size": 2, "report_to": [], "save_strategy": "no"}
    arguments = transformers.TrainingArguments(
        folder, use_cpu=True, disable_tqdm=True, logging_steps=1, **defaults | options
    )
    return transformers.Trainer(model, arguments, train_dataset=SAMPLES, callbacks=[*callbacks])


@pytest.mark.real_clock
def test_distilgpt2_under_the_trainer_is_unchanged_bit_for_bit(tmp_path):
    plain, model = distilgpt2(), distilgpt2()
    expected = hf_trainer(plain, tmp_path, max_steps=3).train().training_loss
    trainer = hf_trainer(model, tmp_path, [huggingface.EnergyCallback()], max_steps=3)
    with LayerProfiler(model) as profiler:
        result = trainer.train()
        trainer.save_model()
    profiler.isolate(8)
    assert result.training_loss == expected
    assert_identical(model.state_dict(), plain.state_dict())
    rows = rows_of(profiler)
    assert rows["transformer.h.5.attn.c_attn", "backward"]["count"] == 3
    assert rows["optimizer", "optimizer"]["count"] == 3
    assert rows["lm_head", "backward"]["resolved"]
    assert "isolated" in codes_of(profiler)
    assert rows["save", "save"]["seconds"] > 0
    assert "replay-failed" not in codes_of(profiler)
    assert result.metrics["joules"] == near(WATTS * result.metrics["train_runtime"], 10)


@pytest.mark.parametrize("restore", [False, True])
@pytest.mark.real_clock
def test_the_trainers_own_logger_gets_the_figures_and_a_resumed_run_goes_on(tmp_path, restore):
    options = {"save_strategy": "steps", "save_steps": 3, "gradient_accumulation_steps": 2}
    options |= {"report_to": ["tensorboard"], "restore_callback_states_from_checkpoint": restore}
    first = hf_trainer(Words(0.4), tmp_path, [huggingface.EnergyCallback()], max_steps=3, **options)
    first.train()
    log = first.state.log_history[-2]
    assert log["joules_per_step"] == near(log["joules"] / 3)
    assert log["joules_per_sample"] == near(log["joules_per_step"] / 4)
    assert log["joules_per_token"] == near(log["joules_per_sample"] / 6)
    assert "joules_per_step" not in first.state.log_history[0]  # Too soon to tell.
    assert "training_step" not in vars(first)
    [board] = tmp_path.glob("runs/*")
    logged = EventAccumulator(str(board)).Reload().Scalars("train/joules")
    assert logged[2].value == near(log["joules"])

    callback = huggingface.EnergyCallback(tokens=lambda batch: 100)
    second = hf_trainer(Words(0.2), tmp_path, [callback], max_steps=5, **options)
    summary = second.train(resume_from_checkpoint=True).metrics
    assert summary["joules"] == near(log["joules"] + 2 * summary["joules_per_step"], 2)
    assert summary["joules_per_token"] == near(summary["joules_per_step"] / 200)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("framework", ["huggingface", "lightning"])
@pytest.mark.real_clock
def test_logs_have_watts_and_keep_evaluation_apart(tmp_path, framework):
    """Each trains for 2 s in 4 steps, and evaluates for 2 s."""
    if framework == "lightning":
        log = fit(Lit(0.25), tmp_path, 4, validation=DataLoader(SAMPLES, 2))[0][-1]
    else:
        model, callbacks = Words(0.5), [huggingface.EnergyCallback()]
        trainer = hf_trainer(model, tmp_path, callbacks, max_steps=4, eval_steps=2)
        trainer.args.eval_strategy, trainer.eval_dataset = "steps", SAMPLES
        log = trainer.train().metrics
        assert "_evaluate" not in vars(trainer)
    assert log["watts"] == near(WATTS, 10)
    assert log["evaluation_joules"] == near(2 * WATTS, 20)
    assert log["joules_per_step"] == near((log["joules"] - log["evaluation_joules"]) / 4)


class Lit(lightning.LightningModule):
    def __init__(self, seconds):
        super().__init__()
        self.words = Words(seconds)

    def training_step(self, batch):
        return self.words(**batch)["loss"]

    def validation_step(self, batch):
        time.sleep(0.5)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Listener(lightning.pytorch.loggers.logger.DummyLogger):
    def __init__(self):
        super().__init__()
        self.heard = []

    def log_metrics(self, metrics, step):
        self.heard.append({"step": step, **metrics})


def fit(model, folder, steps, checkpoint=None, validation=None):
    trainer = lightning.Trainer(
        accelerator="cpu",
        default_root_dir=folder,
        max_steps=steps,
        callbacks=[EnergyCallback()],
        logger=(listener := Listener()),
        log_every_n_steps=2,
        accumulate_grad_batches=2,
        enable_progress_bar=False,
        num_sanity_val_steps=0,
        limit_val_batches=4 if validation else 0,
    )
    trainer.fit(model, DataLoader(SAMPLES, 2), validation, ckpt_path=checkpoint)
    return listener.heard, trainer.checkpoint_callback.best_model_path


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.real_clock
def test_lightnings_logger_gets_the_figures_and_a_resumed_run_goes_on(tmp_path):
    model = Lit(0.3)
    with LayerProfiler(model) as profiler:
        logs, checkpoint = fit(model, tmp_path, 4)
    assert [log["step"] for log in logs] == [1, 3, 3]
    last = logs[-1]
    assert last["joules"] >= 0.95 * WATTS * 8 * 0.3
    assert last["joules_per_step"] == near(last["joules"] / 4)
    assert last["joules_per_token"] == near(last["joules"] / (16 * 6))
    rows = rows_of(profiler)
    assert (rows["words", "backward"]["count"], rows["optimizer", "optimizer"]["count"]) == (8, 4)

    resumed = fit(Lit(0.1), tmp_path, 6, checkpoint)[0][-1]
    assert resumed["step"] == 5
    assert resumed["joules"] == near(last["joules"] + 2 * resumed["joules_per_step"], 10)


@pytest.mark.real_clock
@pytest.mark.parametrize("version", [1, 2])
def test_the_golden_states_are_carried_on(tmp_path, version):
    golden = json.loads((ROOT / f"tests/golden/checkpoint-v{version}.json").read_text())
    _, checkpoint = fit(Lit(0), tmp_path / "lit", 1)
    saved = torch.load(checkpoint, weights_only=False)
    saved["callbacks"]["EnergyCallback"] = golden["lightning"]
    torch.save(saved, checkpoint)
    logs = [fit(Lit(0), tmp_path / "lit", 2, checkpoint)[0][-1]]

    options = {
        "save_strategy": "steps",
        "save_steps": 1,
        "restore_callback_states_from_checkpoint": True,
    }
    hf_trainer(Words(0), tmp_path, [huggingface.EnergyCallback()], max_steps=1, **options).train()
    path = tmp_path / "checkpoint-1/trainer_state.json"
    saved = json.loads(path.read_text())
    saved["stateful_callbacks"]["EnergyCallback"] = golden["huggingface"]
    path.write_text(json.dumps(saved))
    resumed = hf_trainer(Words(0), tmp_path, [huggingface.EnergyCallback()], max_steps=2, **options)
    logs.append(resumed.train(resume_from_checkpoint=True).metrics)
    for log in logs:
        assert {key: log[key] for key in golden["lightning"]} == near(golden["lightning"], 10)


@pytest.mark.real_clock
def test_two_ranks_count_their_shared_devices_once_and_all_their_samples(machine):
    script = machine.script("""
        import time, torch
        from joulemark._training.ledger import Ledger
        from joulemark.torch._work import Work
        rank, store = int(sys.argv[1]), "file://" + os.path.abspath("store")
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
        torch.distributed.barrier()
        work = Work(None, None, None)
        ledger = Ledger(None, work.amounts, 0, {})
        start = time.monotonic()
        work.add([torch.zeros(3 + rank, 5), torch.zeros(3 + rank)])
        sleep(2)
        seconds = time.monotonic() - start
        say(ledger.figures(1, final=True) | {"seconds": seconds})
        torch.distributed.destroy_process_group()
    """)
    machine.variables["GLOO_SOCKET_IFNAME"] = "lo"
    ranks = [machine.start(script, rank, program=sys.executable) for rank in range(2)]
    figures = json.loads(ranks[0].communicate(timeout=120)[0])
    assert figures["joules"] == near(WATTS * figures["seconds"], 10)
    assert figures["joules_per_sample"] == near(figures["joules"] / 7)
    assert "joules_per_token" not in figures


@pytest.mark.real_clock
def test_ranks_that_see_the_same_gpus_deal_them_out(machine):
    machine.gpus = [Gpu(watts=100 * (index + 1)) for index in range(3)]
    script = machine.script("""
        import time, torch
        from joulemark._training import distributed
        from joulemark._training.ledger import Ledger
        from joulemark.torch._work import Work
        rank, store = int(sys.argv[1]), "file://" + os.path.abspath("store")
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
        ledger = Ledger("gpu", Work(None, None, None).amounts, 0, {})
        start = time.monotonic()
        sleep(2)
        watts = ledger.figures(1, final=True)["joules"] / (time.monotonic() - start)
        say([watts, [device["id"] for device in distributed.devices_of(ledger._meter).values()]])
        torch.distributed.destroy_process_group()
    """)
    machine.variables["GLOO_SOCKET_IFNAME"] = "lo"
    ranks = [machine.start(script, rank, program=sys.executable) for rank in range(2)]
    assert [json.loads(rank.communicate(timeout=120)[0]) for rank in ranks] == [
        [near(600, 10), ["gpu:0", "gpu:2"]],
        [near(600, 10), ["gpu:1"]],
    ]


@pytest.mark.real_clock
def test_a_cpu_that_another_ranks_module_covers_counts_once(machine, sysfs):
    machine.gpus = [Gpu(watts=200, module_watts=300, bus=1 + n, minor=n) for n in range(2)]
    for socket in range(2):
        sysfs.power_meter(socket, 100, f"Grace Power Socket {socket}")
    script = machine.script("""
        import time, torch
        from joulemark._training.ledger import Ledger
        os.environ["CUDA_VISIBLE_DEVICES"] = sys.argv[1]
        rank, store = int(sys.argv[1]), "file://" + os.path.abspath("store")
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
        ledger = Ledger(None, dict, 0, {})
        start = time.monotonic()
        sleep(3)
        seconds = time.monotonic() - start
        say(ledger.figures(1, final=True)["joules"] / seconds)
        torch.distributed.destroy_process_group()
    """)
    machine.variables["GLOO_SOCKET_IFNAME"] = "lo"
    ranks = [machine.start(script, rank, program=sys.executable) for rank in range(2)]
    assert json.loads(ranks[0].communicate(timeout=120)[0]) == near(1000, 8)


@pytest.mark.real_clock
def test_ranks_that_get_the_same_batch_each_count_their_part_of_it(tmp_path):
    """This is one of two tensor-parallel ranks."""
    model = Words(0)
    trainer = hf_trainer(model, tmp_path, [huggingface.EnergyCallback()], max_steps=2)
    model._tp_size = 2
    log = trainer.train().metrics
    assert log["joules_per_step"] == near(log["joules_per_sample"])
    assert log["joules_per_step"] == near(6 * log["joules_per_token"])


def test_under_lightning_the_ranks_of_one_replica_count_its_batch_once():
    trainer = types.SimpleNamespace(
        world_size=4,
        distributed_sampler_kwargs={"num_replicas": 2},
        train_dataloader=None,
        fit_loop=types.SimpleNamespace(epoch_loop=types.SimpleNamespace(_batches_that_stepped=0)),
    )
    callback = EnergyCallback()
    callback.on_train_start(trainer, None)
    callback.on_train_batch_start(trainer, None, {"input_ids": torch.zeros(4, 8)}, 0)
    assert callback._work.amounts() == {"sample": 2, "token": 16}
    callback.on_exception(trainer, None, None)


def test_an_old_pytorch_is_refused_by_its_version(monkeypatch):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.5.1+cu121"))
    with pytest.raises(jm.Error, match=r"needs PyTorch 2\.6"):
        LayerProfiler(Words(0))


@pytest.mark.parametrize(
    "batch",
    [
        [torch.zeros(3, 9, 9)] * 4,
        (torch.zeros(35, 4), torch.zeros(35, 4)),
        {"nodes": torch.zeros(4, 2), "edges": torch.zeros(2, 60)},
        {"input_ids": torch.zeros(1, 90)},
        ["four", "texts", "no", "tensor"],
    ],
)
def test_samples_are_not_guessed_from_a_dimension_that_is_something_else(batch):
    guessed, told = Work(None, None, 4), Work(lambda _: 4, None, 4)
    for work in (guessed, told):
        work.add(batch)
    assert math.isnan(guessed.amounts()["sample"])
    assert told.amounts()["sample"] == 4


def test_two_callbacks_on_one_trainer_are_refused(tmp_path):
    callbacks = [huggingface.EnergyCallback("cpu"), huggingface.EnergyCallback("ram")]
    with pytest.raises(jm.Error, match="Give one all"):
        hf_trainer(Words(0), tmp_path, callbacks, max_steps=1).train()

"""Optimizers and callbacks in real PyTorch loops."""

import json
import sys

import lightning
import pytest
import torch
import transformers
from torch.utils.data import DataLoader

from fakes.curves import add_limited_gpu, clock_of, excess, limit_of, limits_set, real_curves
from fakes.daemon import needs_no_real_gpu
from harness import DATA, needs_data
from joulemark.optimize import BatchSizeOptimizer, Callback, EarlyStop
from joulemark.torch import huggingface
from joulemark.torch.lightning import Adapter

pytestmark = pytest.mark.real_clock

FIRST = "v100", "imagenet", "resnet50", "adadelta", 32
SECOND = "v100", "cifar100", "shufflenetv2", "adadelta", 128

TRAINING = f"""
import torch
from fakes.curves import Work, real_curves
from harness import DATA
from joulemark.optimize import EarlyStop, PowerLimitOptimizer
rank, ranks = map(int, sys.argv[1:])
model = torch.nn.Linear(4, 1)
if ranks > 1:
    store = "file://" + os.path.abspath("store")
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=ranks)
    model = torch.nn.parallel.DistributedDataParallel(model)
descent = torch.optim.SGD(model.parameters(), 0.1)
curves = real_curves(DATA)
tuner = PowerLimitOptimizer(devices=f"gpu:{{rank}}", measured_steps=20, warmup_steps=5)
for searches, key, seconds in ((1, {FIRST}, 0.05), (2, {SECOND}, 0.03)):
    work = Work(f"gpu{{rank}}", seconds)
    for batch in tuner.steps(torch.randn(3000, 8, 4)):
        descent.zero_grad()
        model(batch).square().mean().backward()
        descent.step()
        work.step(curves[key])
        report = tuner.report().to_dict()
        if report["held_steps"] and report["searches"] >= searches:
            break
    say(report)
stop = EarlyStop(max_joules=1e9, target=0.5)
stop.on_epoch_end()
stop.on_evaluate(0.7 if rank == 0 else None)
say(stop.reason)
if ranks > 1:
    torch.distributed.destroy_process_group()
"""


@needs_data
@needs_no_real_gpu
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_real_loop_settles_on_the_best_limit_and_again_after_a_change(machine, ranks):
    gpus = [add_limited_gpu(machine, cap=250) for _ in range(ranks)]
    machine.variables = {"GLOO_SOCKET_IFNAME": "lo", "JOULEMARK_TEST_DATA": str(DATA)}
    script = machine.script(TRAINING)
    jobs = [machine.start(script, rank, ranks, program=sys.executable) for rank in range(ranks)]
    outputs = [job.communicate(timeout=200) for job in jobs]
    assert [job.returncode for job in jobs] == [0] * ranks, outputs
    assert len({out for out, _ in outputs}) == 1
    assert [err.count("power limits of") for _, err in outputs] == [1, 0][:ranks]
    *reports, reason = map(json.loads, outputs[0][0].splitlines())
    for key, report in zip((FIRST, SECOND), reports, strict=True):
        assert excess(real_curves(DATA)[key], report["chosen"]["limit_watts"]) <= 0.01
        assert report["gpus"] == f"{ranks} x Fake A40"
    assert reason == "target"
    assert limits_set(gpus[0]) == limits_set(gpus[-1])
    assert [limit_of(gpu) for gpu in gpus] == [250] * ranks


PADDED = """
import random, torch, transformers
from fakes.curves import *
from joulemark.optimize import *
from joulemark.torch.huggingface import Adapter, EnergyCallback
curve = MADE_UP_CLOCKS if sys.argv[1] == "Clock" else MADE_UP
work, chance = Work(seconds=0.03), random.Random(1)

class Model(torch.nn.Embedding):
    def forward(self, input_ids, attention_mask):
        work.step(curve, size=input_ids.numel() / 200)
        return {"loss": super().forward(input_ids).mean()}

def pad(rows):
    ids = torch.nn.utils.rnn.pad_sequence([row["input_ids"] for row in rows], batch_first=True)
    return {"input_ids": ids, "attention_mask": ids > 0}

class Enough(Callback):
    def on_step_end(self):
        self.should_stop = optimizer.report().to_dict()["held_steps"] > 100

rows = [{"input_ids": torch.ones(chance.randint(20, 150), dtype=torch.long)} for _ in range(4000)]
optimizer = globals()[sys.argv[1] + "Optimizer"](MaxSlowdown(1.05))
arguments = transformers.TrainingArguments(
    use_cpu=True, disable_tqdm=True, report_to=[], save_strategy="no", logging_strategy="no",
    num_train_epochs=1, per_device_train_batch_size=2,
)
callbacks = [Adapter(optimizer, Enough()), EnergyCallback()]
trainer = transformers.Trainer(Model(2, 1), arguments, pad, rows, callbacks=callbacks)
trainer.train()
assert "training_step" not in vars(trainer)
open("report.json", "w").write(json.dumps(optimizer.report().to_dict()))
"""


@needs_no_real_gpu
@pytest.mark.parametrize(
    ("kind", "key", "good"),
    [("PowerLimit", "limit_watts", [150]), ("Clock", "clock_mhz", range(1200, 1291))],
)
def test_under_the_trainer_padded_batches_settle_within_the_bound(machine, kind, key, good):
    gpu = add_limited_gpu(machine)
    machine.variables["JOULEMARK_CLOCKS"] = "500-1410"
    machine.call(machine.script(PADDED), kind, program=sys.executable)
    report = json.loads((machine.folder / "report.json").read_text())
    assert report["chosen"][key] in good
    assert report["run"]["time_change_percent"] < 6
    assert report["run"]["energy_interval_percent"][1] < 0
    assert (limit_of(gpu), clock_of(gpu)) == (200, 0)


class Diary(Callback):
    def __init__(self):
        self.events = []
        for name in vars(Callback):
            if name.startswith("on_"):
                setattr(self, name, lambda *told, name=name: self.events.append((name[3:], *told)))

    def names(self):
        return " ".join(event[0] for event in self.events)


STEPS = "step_begin step_end step_begin step_end"
BATCHES = [{"x": torch.ones(2), "labels": torch.ones(1)}] * 4


class Model(torch.nn.Linear):
    def forward(self, x, labels):
        return {"loss": (super().forward(x) - labels).square().mean(), "logits": x}


def test_hugging_faces_trainer_sends_the_events_and_is_stopped(tmp_path):
    diary, stop = Diary(), EarlyStop(target=2)
    scores = iter([9, 1, 9, 2])
    arguments = transformers.TrainingArguments(
        tmp_path,
        use_cpu=True,
        disable_tqdm=True,
        report_to=[],
        save_strategy="no",
        eval_strategy="epoch",
        num_train_epochs=5,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=2,
    )
    transformers.Trainer(
        Model(2, 1),
        arguments,
        train_dataset=BATCHES,
        eval_dataset={"a": BATCHES, "b": BATCHES},
        compute_metrics=lambda _: {"score": next(scores)},
        callbacks=[huggingface.Adapter(diary, stop, metric="eval_b_score")],
    ).train()
    epoch = f"epoch_begin {STEPS} epoch_end evaluate_begin evaluate evaluate"
    assert diary.names() == f"train_begin {epoch} {epoch} train_end"
    assert (diary.events[-2], stop.reason) == (("evaluate", 2), "target")


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = Model(2, 1)

    def training_step(self, batch):
        return self.model(**batch)["loss"]

    def validation_step(self, batch):
        self.log("score", self.current_epoch + 1.0)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.filterwarnings("ignore")
def test_lightning_sends_the_events_and_is_stopped(tmp_path):
    diary, stop = Diary(), EarlyStop(target=2)
    trainer = lightning.Trainer(
        default_root_dir=tmp_path,
        accelerator="cpu",
        max_epochs=5,
        accumulate_grad_batches=2,
        enable_progress_bar=False,
        callbacks=[Adapter(diary, stop, metric="score")],
    )
    trainer.fit(Module(), DataLoader(BATCHES), DataLoader(BATCHES))
    epoch = (
        f"epoch_begin {STEPS} evaluate_begin evaluate epoch_end evaluate_begin"  # The last saves.
    )
    assert diary.names() == f"train_begin {epoch} {epoch} train_end"
    assert (diary.events[-4], stop.reason) == (("evaluate", 2), "target")


def test_a_loss_that_is_to_be_high_is_refused():
    for adapter in (Adapter, huggingface.Adapter):
        with pytest.raises(ValueError, match="higher_is_better=False"):
            adapter(EarlyStop(target=0.1), metric="eval_loss")
        adapter(EarlyStop(target=0.1, higher_is_better=False), metric="eval_loss")
        adapter(EarlyStop(target=-0.1), metric="neg_log_loss")


def trainer_with(callback, folder, **arguments):
    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": super().forward(x).square().mean()}

    data = [{"x": torch.ones(1), "labels": 0}] * 32
    options = {"report_to": [], "eval_strategy": "epoch", "save_strategy": "no"}
    return transformers.Trainer(
        Model(1, 1),
        transformers.TrainingArguments(folder, use_cpu=True, **options, **arguments),
        callbacks=[callback],
        train_dataset=data,
        eval_dataset=data,
    )


def test_an_optimizer_without_an_adapter_names_it(tmp_path):
    class Tested(lightning.LightningModule):
        def test_step(self, batch):
            return batch

    with pytest.raises(AttributeError, match="wrap it in an Adapter"):
        trainer_with(EarlyStop(max_epochs=1), tmp_path)
    trainer = lightning.Trainer(callbacks=[EarlyStop(max_epochs=1)], logger=False)
    with pytest.raises(AttributeError, match="wrap it in an Adapter"):
        trainer.test(Tested(), DataLoader([0]))


@needs_no_real_gpu
@pytest.mark.parametrize(("devices", "words"), [("gpu", "no joules"), ("cpu", "are estimates")])
def test_a_training_without_a_sensor_is_told_so(tmp_path, capfd, monkeypatch, devices, words):
    monkeypatch.setenv("JOULEMARK_SYSFS_ROOT", str(tmp_path))
    trainer_with(huggingface.EnergyCallback(devices), tmp_path).train()
    assert " ".join(capfd.readouterr().err.split()).count(words) == 1


def test_a_trainer_that_strays_from_the_batch_size_optimizer_is_noticed(tmp_path, capfd):
    def train(**arguments):
        job = {"target": -1, "higher_is_better": False, "max_epochs": 20, "eta": 0, "max_watts": 1}
        with BatchSizeOptimizer("job", [16], 16, store=tmp_path / "jobs.db", **job) as run:
            adapter = huggingface.Adapter(run, metric="eval_loss")
            trainer_with(adapter, tmp_path, **arguments).train()

    with pytest.raises(ValueError, match="batch size of 16, but the trainer has 8"):
        train(per_device_train_batch_size=8)
    train(per_device_train_batch_size=8, gradient_accumulation_steps=2)
    assert "ended after 3 of its 20 epochs" in " ".join(capfd.readouterr().err.split())


def test_a_target_without_a_metric_is_refused():
    for adapter in (Adapter, huggingface.Adapter):
        with pytest.raises(ValueError, match="metric=NAME"):
            adapter(EarlyStop(target=1))

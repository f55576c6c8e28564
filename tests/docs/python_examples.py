"""Runs each page's Python examples in order, with the names that they take for granted."""

import contextlib
import os
import time
from pathlib import Path

import torch
import transformers
from torch.distributed import pipelining

import joulemark as jm
from manual import PAGES, blocks


class Model(torch.nn.Linear):
    def __init__(self):
        super().__init__(4, 4)
        self.block = torch.nn.Linear(4, 4)

    def forward(self, values, labels=None):
        result = self.block(super().forward(values))
        return result if labels is None else {"loss": result.square().mean(), "logits": result}


def names_for(page):
    model, loss_fn = Model(), torch.nn.MSELoss()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    loader = [torch.randn(2, 2, 4) for _ in range(4)]
    samples = [{"values": row, "labels": 0} for row in torch.randn(8, 4)]

    def train_on(batch):
        loss_fn(model(batch[0]), batch[1]).backward()
        optimizer.step()
        time.sleep(0.01)

    names = {
        "model": model,
        "new_model": Model,
        "loss_fn": loss_fn,
        "optimizer": optimizer,
        "loader": loader,
        "data": torch.randn(2, 4),
        "epochs": 2,
        "train_on": train_on,
        "train": lambda: [train_on(batch) for batch in loader],
        "evaluate": lambda: model(loader[0]).sum().item(),
        "accuracy": lambda: 0.95,
        "measure_a_step_at": lambda limit: (limit**0.5, limit**-0.5),
        "DataLoader": torch.utils.data.DataLoader,
        "Trainer": transformers.Trainer,
        "TrainingArguments": transformers.TrainingArguments,
        "arguments": transformers.TrainingArguments(eval_strategy="epoch", report_to=[]),
        "datasets_and_metrics": {
            "train_dataset": samples,
            "eval_dataset": samples,
            "compute_metrics": lambda _: {"accuracy": 0.95},
        },
        "prompt": [1, 2, 3],
        "generate": lambda prompt: (time.sleep(0.05) for _ in prompt),
        "data_parallel_rank": 0,
        "my_order": [("forward", 0), ("backward", 0)],
        **dict.fromkeys(("receive", "compute", "send"), lambda: time.sleep(0.01)),
    }
    if page.stem == "plots":
        for name in "abc":
            with jm.Meter(output=f"runs/{name}"):
                for batch in jm.steps(loader * 3):
                    train_on(batch)
    if page.stem == "pipelines":
        torch.distributed.init_process_group(
            "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
        )
        stage = pipelining.PipelineStage(model, 0, 1, torch.device("cpu"))
        names["schedule"] = pipelining.ScheduleGPipe(stage, 2, loss_fn=loss_fn)
    return names


@contextlib.contextmanager
def own_folder(name):
    Path(name).mkdir()
    os.chdir(name)
    yield
    os.chdir("..")


for page in PAGES:
    if not (examples := blocks(page, "python")):
        continue
    with own_folder(page.stem):
        names = names_for(page)
        for example in examples:
            exec(compile(example, str(page), "exec"), names)
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
    print("ran", page.name)

"""What the scripts of test_pipeline.py share. Each of torchrun's ranks imports it."""

import itertools
import json
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.pipelining import PipelineStage

from fakes.gpus import boot_time
from fakes.stages import StageGpu

dist.init_process_group("gloo")
rank = dist.get_rank()
gpu = StageGpu(f"gpu{rank}")


class Block(torch.nn.Module):
    def __init__(self, index, works):
        super().__init__()
        torch.manual_seed(index)
        self.linear = torch.nn.Linear(4, 4)
        self.work = lambda instruction: works and gpu.work(index, instruction)

    def forward(self, values):
        self.work("forward")
        values = self.linear(values).tanh()
        if values.requires_grad:
            values.register_hook(lambda _: self.work("backward") or None)
        return values


class Training:
    """Without `works`, its steps take no time on the GPU."""

    def __init__(self, kind, indices, count, *, group=None, peers=None, works=True):
        blocks = [Block(index, works) for index in indices]
        if peers:
            blocks = [torch.nn.parallel.DistributedDataParallel(blocks[0], process_group=peers)]
        shapes = [torch.zeros(2, 4, requires_grad=index > 0) for index in range(count + 1)]
        stages = [
            PipelineStage(
                block,
                index,
                count,
                torch.device("cpu"),
                shapes[index],
                shapes[index + 1],
                group=group,
            )
            for block, index in zip(blocks, indices, strict=True)
        ]
        self.schedule = kind(
            stages if len(stages) > 1 else stages[0], 4, loss_fn=torch.nn.MSELoss()
        )
        self.stages = stages
        self.descent = torch.optim.SGD(itertools.chain(*(net.parameters() for net in blocks)), 0.1)
        self.is_first = 0 in indices
        self.data = torch.Generator().manual_seed(1)
        self.losses = []
        self.steps = 0
        self.pause = 0

    def step(self, method="step"):
        time.sleep(self.pause)
        values, target = torch.randn(2, 8, 4, generator=self.data)
        losses = []
        self.descent.zero_grad()
        getattr(self.schedule, method)(*[values] * self.is_first, target=target, losses=losses)
        self.descent.step()
        self.losses += [loss.item() for loss in losses]
        self.steps += 1

    def timed(self, count):
        """When each step began, and the last one ended."""
        times = [boot_time()]
        for _ in range(count):
            self.step()
            times.append(boot_time())
        return times

    def until_plan(self, tuner, number):
        for _ in range(200):
            self.step()
            report = tuner.report().to_dict()
            if report["state"] == "off" or (
                report["state"] == "planned" and report["plans"] >= number
            ):
                return report
        raise AssertionError(report)


def finish(**results):
    Path(f"rank{rank}.json").write_text(json.dumps(results))
    dist.barrier()
    dist.destroy_process_group()

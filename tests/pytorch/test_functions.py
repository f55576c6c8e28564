"""Energy by function under real PyTorch."""

import sys
import time

import pytest
import torch

from harness import Result, needs_program

FINE_TUNING = """
import tempfile, time, torch, transformers
def augment():
    end = time.process_time() + 0.04
    while time.process_time() < end:
        pass
class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 160
    def __getitem__(self, index):
        augment()
        return dict.fromkeys(["input_ids", "labels"], torch.arange(64) + index)
torch.manual_seed(0)
config = transformers.GPT2Config(n_layer=2, n_embd=256, n_head=4, vocab_size=4000)
arguments = transformers.TrainingArguments(
    tempfile.mkdtemp(), use_cpu=True, disable_tqdm=True, num_train_epochs=1, report_to=[],
    save_strategy="no", dataloader_num_workers=2)
model = transformers.GPT2LMHeadModel(config)
trainer = transformers.Trainer(model, arguments, train_dataset=Samples())
trainer.remove_callback(transformers.PrinterCallback)
print(trainer.train().training_loss)
"""


@needs_program("py-spy")
@pytest.mark.real_clock
def test_a_fine_tuning_with_loader_workers_is_unchanged(machine):
    command = [sys.executable, machine.write("tune.py", FINE_TUNING)]
    plain = machine.call(*command[1:], program=sys.executable)
    done = machine.call("run", "--functions", "--json", "r.json", "--", *command)
    assert done.stdout == plain.stdout
    result = Result((machine.folder / "r.json").read_text())
    assert result.functions["augment"]["seconds"] > 0.8 * 160 * 0.04
    for name in ("augment", "Trainer.training_step"):
        assert result.functions[name]["joules"] > 0.02 * result["joules"]
    assert "functions-incomplete" not in result.codes


def multiply(matrix):
    return matrix @ matrix


def test_a_real_trace_with_stacks_gives_functions(machine):
    with torch.profiler.profile(with_stack=True) as profiler:
        start = time.time()
        while time.time() < start + 0.5:
            multiply(torch.ones(400, 400))
    profiler.export_chrome_trace(str(machine.folder / "trace.json"))
    rows = "".join(f"{start + tick / 10},50\n" for tick in range(-30, 60))
    machine.write("log.csv", "time,cpu_power_w\n" + rows)
    found = machine.report("log.csv", "--regions", "trace.json").functions["multiply"]
    assert (found["file"].rpartition("/")[2], found["line"]) == (
        "test_functions.py",
        multiply.__code__.co_firstlineno,
    )
    assert found["joules"] == pytest.approx(50 * found["seconds"], rel=0.02)
    assert found["seconds"] > 0.2

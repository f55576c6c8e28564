"""Trains a small network on made-up pictures, and says where the energy went.

python examples/layers.py [report.html]
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from joulemark.torch import LayerProfiler

device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Sequential(
    nn.Conv2d(3, 32, 3, padding=1),
    nn.ReLU(inplace=True),
    nn.Conv2d(32, 32, 3, padding=1),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(32, 2),
).to(device)
loss_fn = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters())
labels = torch.randint(2, (1024,))
pictures = torch.randn(1024, 3, 32, 32) + labels.view(-1, 1, 1, 1)
loader = DataLoader(TensorDataset(pictures, labels), batch_size=32, shuffle=True)

with LayerProfiler(model, loss=loss_fn, optimizer=optimizer) as profiler:
    for _ in range(3):
        for batch, answers in loader:
            with profiler.phase("preprocess"):
                batch, answers = batch.to(device).flip(-1), answers.to(device)
            optimizer.zero_grad()
            loss_fn(model(batch), answers).backward()
            optimizer.step()

profiler.isolate(seconds=6)
print(profiler.table())
print(*profiler.advice(), sep="\n")
if len(sys.argv) > 1:
    profiler.report().plot(sys.argv[1])

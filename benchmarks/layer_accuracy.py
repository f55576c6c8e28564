"""Each layer's error on the fake GPU, from watching and after `isolate()`.

scripts/with-fakes --gpus 1 --load python benchmarks/layer_accuracy.py
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import networks
from fakes import layers
from joulemark.torch import LayerProfiler

# Watts and seconds, forward and backward.
LOADS = {
    "embed": ((150, 0.001), (140, 0.001)),
    "attention": ((400, 0.003), (350, 0.005)),
    "norm": ((130, 0.002), (180, 0.003)),
    "mlp": ((330, 0.004), (390, 0.007)),
}

queue = layers.Queue(late=False)
model = layers.burners(queue, **LOADS)
with LayerProfiler(model, devices="gpu") as profiler:
    for _ in range(200):
        networks.step(model)
truth = queue.true_joules.copy()
watched = networks.rows_of(profiler)
profiler.isolate()
isolated = networks.rows_of(profiler)
print(f"{'':20}  share  watched  isolated")
for key, joules in truth.most_common():
    before, after = (rows[key]["joules"] / joules - 1 for rows in (watched, isolated))
    print(f"{' '.join(key):20}{joules / truth.total():7.0%}{before:+9.1%}{after:+10.1%}")

"""Measures an evaluation with one block left out at a time."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable
from typing import Any, SupportsFloat

from joulemark._core import Error
from joulemark._measure import gpu_sync
from joulemark._measure.meter import Meter
from joulemark.torch._experiment.capture import Twins
from joulemark.torch._experiment.preserve import shadowed
from joulemark.torch._experiment.progress import Progress
from joulemark.torch._values import tensors_in
from joulemark.torch._watch.model import Layer

_SHORTEST_TRIAL = 1.0


@dataclasses.dataclass(frozen=True)
class SkippedBlock:
    """Joules are for one call of the evaluation function, and None if it failed."""

    name: str
    baseline_joules: float
    baseline_metric: float
    estimated: bool
    joules_saved: float | None = None
    error_joules: float | None = None
    metric: float | None = None
    failure: str | None = None

    def __str__(self) -> str:
        if self.joules_saved is None or self.error_joules is None:
            return f"Skipping {self.name!r} fails: {self.failure}"
        change = f"the metric goes from {self.baseline_metric:.4g} to {self.metric:.4g}"
        if abs(self.joules_saved) <= 2 * self.error_joules:
            return f"Skipping {self.name!r} saves no detectable energy, and {change}."
        share, error = (
            100 * joules / self.baseline_joules for joules in (self.joules_saved, self.error_joules)
        )
        return (
            f"Skipping {self.name!r} {'saves' if share > 0 else 'adds'} {abs(share):.1f}% "
            f"± {error:.1f} of an evaluation's {'~' * self.estimated}{self.baseline_joules:.4g} J, "
            f"and {change}."
        )


@dataclasses.dataclass(frozen=True)
class _Trial:
    region: str
    calls: int
    metric: float


class _Identity:
    def __init__(self, result_length: int | None) -> None:
        self.was_called = False
        self._length = result_length

    def __call__(self, *args: Any, **kwargs: Any) -> object:
        self.was_called = True
        # What follows may work in place, on a tensor that a residual still needs.
        result = next(tensors_in((args, kwargs))).clone()
        return result if self._length is None else (result, *[None] * (self._length - 1))


class _Experiment:
    def __init__(
        self, layers: list[Layer], evaluate: Callable[[], SupportsFloat], meter: Meter
    ) -> None:
        self._modules = [layer.module for layer in layers]
        self._evaluate = evaluate
        self._meter = meter
        self._count = 0

    def trial(self, skipped: tuple[Layer, Twins] | None = None) -> _Trial:
        self._count += 1
        region = f"evaluation {self._count}"
        with shadowed(self._modules):
            if skipped:
                identity = vars(skipped[0].module)["forward"] = _Identity(skipped[1].result_length)
            with self._meter.measure(region):
                end = time.monotonic() + _SHORTEST_TRIAL
                metric, calls = self.metric(), 1
                if skipped and not identity.was_called:
                    raise Error("it was never called: it is unused here, fused or compiled")
                while time.monotonic() < end:
                    self.metric()
                    calls += 1
        return _Trial(region, calls, metric)

    def warm_up(self) -> None:
        with shadowed(self._modules):
            self.metric()

    def metric(self) -> float:
        result = self._evaluate()
        gpu_sync.synchronize()  # Or repeating it for a second could queue minutes of work.
        try:
            return float(result.item() if hasattr(result, "item") else result)
        except (TypeError, ValueError, RuntimeError):
            raise TypeError(
                f"evaluate must return one number, not a {type(result).__name__}"
            ) from None


def measure_skipping(
    layers: list[Layer],
    blocks: list[tuple[Layer, Twins]],
    evaluate: Callable[[], SupportsFloat],
    meter: Meter,
    shown: bool | None,
) -> list[SkippedBlock]:
    """The whole model runs before, amid and after the trials, which shows how much runs vary."""
    experiment = _Experiment(layers, evaluate, meter)
    trials: dict[str, _Trial | str] = {}
    experiment.warm_up()
    with meter, Progress("Skipping blocks", len(blocks), shown) as progress:
        baselines = [experiment.trial()]
        for done, block in enumerate(blocks):
            progress.show(done, block[0].name)
            try:
                trials[block[0].name] = experiment.trial(block)
            except Exception as error:
                trials[block[0].name] = str(error).partition("\n")[0][:200]
            if done == (len(blocks) - 1) // 2:
                baselines.append(experiment.trial())
        baselines.append(experiment.trial())
    result = meter.report().to_dict()
    if not result["complete"] or not result["joules"]:
        raise Error("the sensors failed during the evaluations. See `joulemark doctor`.")
    regions = {region["name"]: region for region in result["regions"]}

    def per_call(trial: _Trial, key: str = "joules") -> float:
        return float(regions[trial.region][key] or 0) / trial.calls

    whole = [per_call(trial) for trial in baselines]
    base = SkippedBlock(
        "", statistics.fmean(whole), baselines[0].metric, bool(result["estimated_joules"])
    )
    spread = statistics.stdev(whole) * math.sqrt(1 + 1 / len(whole))
    rows = [
        dataclasses.replace(base, name=name, failure=trial)
        if isinstance(trial, str)
        else dataclasses.replace(
            base,
            name=name,
            joules_saved=base.baseline_joules - per_call(trial),
            error_joules=math.hypot(spread, per_call(trial, "error_joules")),
            metric=trial.metric,
        )
        for name, trial in trials.items()
    ]
    return sorted(rows, key=lambda row: math.inf if row.joules_saved is None else -row.joules_saved)

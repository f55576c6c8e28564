from __future__ import annotations

import array
import contextlib
import functools
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat

import torch
from torch import nn

from joulemark import _core
from joulemark._arguments import listed, path_bytes, whole
from joulemark._extras import extra
from joulemark._measure.meter import Meter
from joulemark._report import Report
from joulemark.torch._experiment import isolate, preserve
from joulemark.torch._experiment.capture import Twins, capture
from joulemark.torch._experiment.skipping import SkippedBlock, measure_skipping
from joulemark.torch._watch import activities
from joulemark.torch._watch.attachment import Attachment
from joulemark.torch._watch.model import listed_names
from joulemark.torch._watch.targets import Targets

if TYPE_CHECKING:
    import pandas

    from joulemark._arguments import Devices, Duration, FilePath

Grouping = Literal["module", "block", "type", "phase", "device"]
Loss = Callable[..., Any]

_PHASES = ("data", "preprocess", "optimizer", "save", "load", "evaluate")
# Below these parts of the layers' time, a layer is not worth a replay, or a trial without it.
_LEAST_REPLAYED = 0.001
_LEAST_SKIPPED = 0.01
# A parent's own power is what its replay has beyond its children's: noise, if it does little.
_LEAST_OWN = 0.1
_KEPT_BYTES = 2**28  # Figures by pass need the marks themselves.


class LayerProfiler:
    """Measures each module of a model, forward and backward, and the other parts of training.

    Use it in a `with` statement, or call `attach()` and `detach()`. `loss` is a module or a
    function. Without `optimizer`, the steps of all optimizers count. Both may be lists. The first
    `warmup` passes get a row of their own; by default the first does, if it is far slower than the
    second. The other options are those of `Meter`.
    """

    def __init__(
        self,
        model: nn.Module,
        loss: Loss | Sequence[Loss] | None = None,
        optimizer: torch.optim.Optimizer | Sequence[torch.optim.Optimizer] | None = None,
        *,
        warmup: int | None = None,
        devices: Devices = None,
        interval: Duration = None,
        output: FilePath | None = None,
        labels: Mapping[str, object] | None = None,
        estimates: bool | None = None,
    ) -> None:
        if torch.__version__ < "2.6.0.dev0":
            raise _core.Error(
                f"LayerProfiler needs PyTorch 2.6 or later, and this is {torch.__version__}. "
                "Upgrade it, or mark the code with joulemark.region."
            )
        if warmup is not None and (warmup := whole(warmup, "warmup")) < 0:
            raise ValueError(f"warmup is a number of passes, and cannot be {warmup}")
        self._targets = Targets(model, loss, optimizer)
        self._new_meter = functools.partial(
            Meter, listed(devices) or None, interval, estimates=estimates
        )
        self._meter = self._new_meter(output=output, labels=labels)
        self._meter._core.keep_up_to(_KEPT_BYTES)
        self._attachment = Attachment(self._targets, self._meter, self, warmup)
        self._was_attached = False
        self._fitted: _core.Report | None = None  # Kept while nothing more is recorded.
        self._isolation: tuple[_core.Report, isolate.Outcome] | None = None
        self._skipped: list[SkippedBlock] = []

    def attach(self) -> None:
        """Start measuring. After `detach()`, it goes on, without the pause."""
        self._attachment.turn_on()
        self._was_attached = True
        self._fitted = None

    def detach(self) -> None:
        """Stop measuring, and remove every hook."""
        self._attachment.turn_off()

    def __enter__(self) -> LayerProfiler:
        self.attach()
        return self

    def __exit__(self, *_: object) -> None:
        self.detach()

    def phase(self, name: str) -> activities.Phase | activities.Evaluation:
        """Count a block or a function as "preprocess", "data", "optimizer", "save" or "load"; or
        the passes within it as "evaluate"."""
        if name not in _PHASES:
            raise ValueError(
                f"a phase is one of {_PHASES}, not {name!r}. For other code, use joulemark.region."
            )
        if name == "evaluate":
            return activities.Evaluation(self._attachment.history)
        return activities.Phase(name, self._attachment.tracker)

    def report(self) -> Report:
        """Everything so far. Regions are named by module, and have a "phase"."""
        report = self._watched()
        warnings = self._attachment.warnings()
        if self._isolation:
            replayed, outcome = self._isolation
            report = _core.with_isolation(report, replayed, outcome.regions)
            warnings |= outcome.warnings()
        for code, message in warnings.items():
            report = _core.with_warning(report, code, message)
        return Report(report)

    def table(self, by: Grouping = "block", *, unit: str = "J", rows: int = 60) -> str:
        """The costliest `rows`, the rest and the warnings, as text."""
        if rows < 1:
            raise ValueError(f"rows must be at least 1, not {rows}")
        return _Text(_core.layer_text(self.report()._core, by, unit, rows))

    def to_pandas(self, by: Grouping | Literal["pass"] = "module") -> pandas.DataFrame:
        """A row for each module and phase, or for each group; or for each module in each pass."""
        with extra("to_pandas()", "pandas"):
            import pandas
        report = self.report()._core
        if by != "pass":
            return pandas.DataFrame(_rows(report, by))
        rows = _rows(report)
        passes, places, seconds, joules = _pass_columns(report)
        return pandas.DataFrame(
            {
                "pass": list(map(int, passes)),
                **{key: [rows[int(place)][key] for place in places] for key in ("name", "phase")},
                "seconds": seconds,
                "joules": joules,
            }
        )

    def to_csv(self, path: FilePath, by: Grouping | Literal["pass"] = "module") -> None:
        """Save what `to_pandas` gives. It needs no pandas."""
        _core.save_layers(self.report()._core, by, path_bytes(path))

    def to_tensorboard(self, folder: FilePath) -> None:
        """Write energy by pass and by layer, its distributions, the loss and the figures."""
        with extra("to_tensorboard()", "plot"):
            from joulemark._plot import tensorboard
        report = self.report()._core
        gallery = json.loads(_core.figure_data([("this run", [report])], "J"))
        training = tensorboard.Training(_rows(report), _pass_columns(report), self.losses())
        tensorboard.write(gallery, Path(folder), training)

    def losses(self) -> dict[int, float]:
        """The training loss by pass. Of a long run, it keeps an even sample of some thousands."""
        return self._attachment.history.losses()

    def advice(self) -> list[str]:
        """What follows from the measurements, and from `try_skipping` if that was called."""
        pieces = self.report().to_dict()["advice"]
        advice = [f"{piece['finding']} {piece['action']}" for piece in pieces]
        return advice + [str(block) for block in self._skipped]

    def isolate(self, seconds: float = 120, *, progress: bool | None = None) -> None:
        """Replay each distinct layer alone, within a budget, so that reports can tell them apart.

        Weights, buffers, gradients and random state stay as they are.
        """
        if not isolate.SHORTEST_REPLAY < seconds < math.inf:
            raise ValueError(f"seconds must be above {isolate.SHORTEST_REPLAY}, not {seconds}")
        deadline = time.monotonic() + seconds
        with self._experiment():
            times = _above(self._watched(), "self_seconds", _LEAST_REPLAYED)
            groups = self._capture(name for name, _ in times)
            with self._new_meter() as meter:
                outcome = isolate.replay(groups, times, deadline, progress)
        self._isolation = meter.report()._core, outcome

    def try_skipping(
        self,
        evaluate: Callable[[], SupportsFloat],
        blocks: Iterable[str] | None = None,
        *,
        progress: bool | None = None,
    ) -> list[SkippedBlock]:
        """Measure `evaluate`, which returns a metric, with one block left out at a time.

        `blocks` are names of modules whose result has the shape of their input. The default is all
        such modules that have weights and take 1% of the model's time. The model stays as it is.
        """
        named = None if blocks is None else {blocks} if isinstance(blocks, str) else set(blocks)
        with self._experiment():
            large = {name for name, _ in _above(self._watched(), "seconds", _LEAST_SKIPPED)}
            weighted = {
                layer.name for layer in self._targets.layers[1:] if [*layer.module.parameters()]
            }
            groups = self._capture(large & weighted if named is None else named)
            found = [
                (twin, twins) for twins in groups if twins.keeps_shape for twin in twins.layers
            ]
            if unfit := (named or set()) - {layer.name for layer, _ in found}:
                raise ValueError(
                    f"{listed_names(sorted(unfit))} cannot be skipped. Name modules that ran, as "
                    "table('module') does, and whose result has the shape of their input."
                )
            self._skipped = measure_skipping(
                self._targets.all_layers, found, evaluate, self._new_meter(), progress
            )
        return list(self._skipped)

    def _watched(self) -> _core.Report:
        if not self._was_attached:
            raise _core.Error("this LayerProfiler has measured nothing. Call attach() first.")
        if passes := self._attachment.passes:
            passes.flush()
            return self._meter.report()._core
        self._fitted = self._fitted or self._meter.report()._core
        return self._fitted

    @contextlib.contextmanager
    def _experiment(self) -> Iterator[None]:
        """Runs of the model that are not the user's, and stay out of the total."""
        if not self._attachment.history.examples:
            raise _core.Error(
                "no pass of the model was seen, so there is nothing to replay. "
                "Run one, uncompiled and on ordinary tensors, while the profiler is attached."
            )
        modules = [layer.module for layer in self._targets.all_layers]
        preserve.refuse_collectives(modules)
        with self._attachment.paused(), preserve.kept_weights(modules):
            try:
                yield
            finally:
                self._fitted = None

    def _capture(self, names: Iterable[str]) -> list[Twins]:
        examples = self._attachment.history.examples.values()
        return capture(self._targets.all_layers, examples, set(names))


class _Text(str):
    """A notebook shows it as a table, where it would show a plain str with escapes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _rows(report: _core.Report, by: str = "module") -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = json.loads(_core.layers_json(report, by))
    return rows


def _pass_columns(report: _core.Report) -> list[array.array[float]]:
    return [array.array("d", column) for column in _core.pass_columns(report)]


def _above(report: _core.Report, key: str, share: float) -> dict[tuple[str, str], float]:
    """A time for each name and phase, of those where it is that share of all modules' time."""
    rows = [row for row in _rows(report) if row["module_type"]]
    least = share * sum(row["self_seconds"] for row in rows)
    return {
        (row["name"], row["phase"]): row[key]
        for row in rows
        if row[key] >= max(least, _LEAST_OWN * row["seconds"])
    }

"""Follows a schedule of torch.distributed.pipelining, by wrapping methods of its objects."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from joulemark.optimize._pipeline.optimizer import PipelineOptimizer


class WatchedSchedule:
    def __init__(self, schedule: Any) -> None:
        self._schedule = schedule
        self._stages = getattr(schedule, "_stages", None) or [getattr(schedule, "_stage", None)]
        if not all(hasattr(stage, "forward_one_chunk") for stage in self._stages):
            raise TypeError(
                f"{schedule!r} is no schedule of torch.distributed.pipelining. "
                "For another engine, leave it out, and call begin() and end()."
            )
        self._undo = contextlib.ExitStack()
        self._in_step = False

    def replica(self) -> int:
        """The first rank of its pipeline."""
        group = self._stages[0].group
        ranks = sys.modules["torch.distributed"].get_process_group_ranks
        return 0 if group is None else int(min(ranks(group)))

    def gpu(self) -> str:
        device = sys.modules["torch"].device(self._stages[0].device)
        return f"cuda:{device.index}" if device.type == "cuda" and device.index is not None else ""

    def attach(self, optimizer: PipelineOptimizer) -> None:
        self.detach()
        self._on_other_work = optimizer.on_evaluate_begin
        self._wrap(self._schedule, "step", functools.partial(self._step, optimizer))
        # The last stage's forward goes on until the schedule has computed its loss.
        has_loss = hasattr(self._schedule, "_maybe_compute_loss")
        if has_loss:
            self._watch(self._schedule, "_maybe_compute_loss", functools.partial(_loss, optimizer))
        for stage in self._stages:
            forward = functools.partial(
                _forward, optimizer, stage.stage_index, has_loss and stage.is_last
            )
            self._watch(stage, "forward_one_chunk", forward)
            self._watch(
                stage,
                "backward_one_chunk",
                functools.partial(_backward, optimizer, stage.stage_index),
            )

    def detach(self) -> None:
        self._undo.close()

    def _wrap(self, owner: object, name: str, around: Callable[..., Any]) -> None:
        inner = getattr(owner, name)
        if name in vars(owner):
            self._undo.callback(setattr, owner, name, inner)
        else:
            self._undo.callback(delattr, owner, name)
        setattr(owner, name, functools.update_wrapper(functools.partial(around, inner), inner))

    def _watch(self, owner: object, name: str, around: Callable[..., Any]) -> None:
        """Only within a step of training, since another schedule may run the same stages."""

        def within_step(run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            if self._in_step:
                return around(run, *args, **kwargs)
            self._on_other_work()
            return run(*args, **kwargs)

        self._wrap(owner, name, within_step)

    def _step(
        self, optimizer: PipelineOptimizer, step: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if not getattr(self._schedule, "_has_backward", True):  # This is how `eval` runs.
            return step(*args, **kwargs)
        optimizer._begin_step()
        self._in_step = True
        try:
            result = step(*args, **kwargs)
        except BaseException:
            optimizer.on_evaluate_begin()
            raise
        finally:
            self._in_step = False
        optimizer._end_step()
        return result


def _forward(
    optimizer: PipelineOptimizer,
    stage: int,
    ends_with_loss: bool,
    run: Callable[..., Any],
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    optimizer.begin("forward", stage)
    result = run(*args, **kwargs)
    if not ends_with_loss:
        optimizer.end()
    return result


def _loss(
    optimizer: PipelineOptimizer, run: Callable[..., Any], stage: Any, /, *args: Any, **kwargs: Any
) -> Any:
    result = run(stage, *args, **kwargs)
    if stage.is_last:
        optimizer.end()
    return result


def _backward(
    optimizer: PipelineOptimizer, stage: int, run: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    if not kwargs.get("full_backward", True):
        optimizer._refuse(
            "this schedule splits each backward in two",
            "Use 1F1B, GPipe or an interleaved schedule",
        )
    optimizer.begin("backward", stage)
    result = run(*args, **kwargs)
    optimizer.end()
    return result

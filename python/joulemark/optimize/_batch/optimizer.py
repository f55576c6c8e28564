from __future__ import annotations

import atexit
import dataclasses
import gc
import math
import os
import re
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from joulemark import _core
from joulemark._arguments import listed, whole
from joulemark._messages import tell
from joulemark._training import distributed
from joulemark._training.spending import Counted, Spent
from joulemark._trials.definition import (
    DEFAULT_DATABASE,
    Definition,
    Progress,
    Reported,
    Study,
    check_name,
)
from joulemark._trials.local import LocalStudy
from joulemark._trials.remote import Connection, RemoteStudy
from joulemark._trials.reporter import Reporter
from joulemark.optimize._early_stop import EarlyStop

if TYPE_CHECKING:
    from joulemark._arguments import Devices, FilePath


def _is_out_of_memory(error: BaseException | None) -> bool:
    words = ("out of memory", "can't allocate memory", "resource_exhausted", "alloc_failed")
    return isinstance(error, MemoryError) or any(word in str(error).lower() for word in words)


class BatchSizeOptimizer(EarlyStop):
    """One run of a recurring job: it gives a `batch_size`, and says when to stop.

    Pass the metric to `on_evaluate` after each epoch, until `should_stop`. `reached` then says
    whether the target was. A run goes on to `max_epochs` whatever it costs, unless it may
    `stop_early`, as those of `until_reached` do. All ranks make it together.

    `job` names what is learned, which is kept in `store`: a SQLite file, or a server's URL. The
    `token` for that is by default JOULEMARK_TOKEN, and it is tried for `timeout` seconds. The rest
    is as for `BatchSizeSearch` and `EarlyStop`.
    """

    def __init__(
        self,
        job: str,
        sizes: Iterable[int],
        default: int,
        *,
        target: float,
        max_epochs: int,
        higher_is_better: bool = True,
        eta: float = 0.5,
        max_watts: float | None = None,
        expected_runs: int = 50,
        window: int | None = None,
        seed: int = 0,
        devices: Devices = None,
        store: FilePath = DEFAULT_DATABASE,
        token: str | None = None,
        timeout: float = 15,
        stop_early: bool = False,
    ) -> None:
        check_name(job)
        if os.environ.get("WORLD_SIZE", "1") != "1" and not distributed.is_one_of_several():
            raise _core.UsageError(
                "each rank would get a size of its own. Call init_process_group() first."
            )
        # So that no trial begins for a run that could not.
        EarlyStop(target=target, higher_is_better=higher_is_better, max_epochs=max_epochs)
        counted = Counted(listed(devices))
        any_max_watts = max_watts is None  # Limits change, but what cost means must not.
        if max_watts is None:
            max_watts = 1 if eta == 1 else counted.max_watts()
        definition = Definition(
            list(sizes),
            whole(default, "default"),
            float(max_watts),
            float(target),
            whole(max_epochs, "max_epochs"),
            bool(higher_is_better),
            float(eta),
            whole(expected_runs, "expected_runs"),
            None if window is None else whole(window, "window"),
            whole(seed % 2**31, "seed"),
        )
        self._study: Study
        if "://" in str(store):
            connection = Connection(str(store), token or os.environ.get("JOULEMARK_TOKEN"), timeout)
            self._study = RemoteStudy(connection, job, definition, any_max_watts)
        elif re.fullmatch(r"[\w.-]+:\d+", str(store)):
            raise _core.UsageError(f"the store is {store!r}. Write a server's URL with http://.")
        else:
            self._study = LocalStudy(Path(store), job, definition, any_max_watts)
        self._owner: tuple[str, int] = job, threading.get_ident()
        for earlier in [run for run in _running if run._owner == self._owner]:
            earlier._abandon()
        self._trial, self.batch_size, bound, max_watts = self._agree_on_trial()
        definition.max_watts = max_watts
        if isinstance(self._study, RemoteStudy):
            self._study.batch_size = self.batch_size
        self.max_cost = math.inf if bound is None or not stop_early else bound
        super().__init__(
            target=target,
            higher_is_better=higher_is_better,
            max_epochs=max_epochs,
            max_cost=self.max_cost,
            eta=eta,
            max_watts=max_watts,
        )
        self._counted = counted
        self._definition = definition
        self._progress = Progress()
        self._reporter = Reporter(self._study, self._trial) if distributed.is_first() else None
        self._resumed = self._heard_metric = self._is_retried = self._ran_out_of_memory = False
        self._outer_error = sys.exc_info()[1]  # A retry may be made in an `except` block.
        _running[self] = os.getpid()
        self.on_train_begin()  # For a loop that sends nothing before its first evaluation.
        self._began_unasked = True

    @classmethod
    def until_reached(
        cls, job: str, sizes: Iterable[int], default: int, *, attempts: int = 10, **options: Any
    ) -> Iterator[BatchSizeOptimizer]:
        """Yields runs until one has reached the target. Train a new model in each.

        A run that has become too costly is stopped early, except for the last of the `attempts`.
        If that one misses the target too, it raises Error, so that no such model is taken for done.
        """
        if whole(attempts, "attempts") < 1:
            raise _core.UsageError(f"attempts is {attempts}. Give at least 1.")
        sizes, may_stop = list(sizes), options.pop("stop_early", True)
        for left in reversed(range(attempts)):
            run = cls(job, sizes, default, stop_early=may_stop and left > 0, **options)
            run._is_retried = left > 0
            try:
                yield run
            except GeneratorExit:  # An exception, or a `break`.
                run._abandon()
                raise
            run.on_train_end()
            if run.reached:
                return
            if not (run._heard_metric or run._ran_out_of_memory):
                raise _core.UsageError("a run was never given its metric. Call on_evaluate().")
            gc.collect()  # Or the last model might still hold the GPU's memory.
        more = "raise max_epochs or attempts" if run.reason else "train for all of max_epochs"
        raise _core.Error(
            f"{job!r} did not reach its target in {attempts} attempts. Lower the target, or {more}."
        )

    def _takes_error(self) -> bool:
        """Under `until_reached`, a size that does not fit leads to the next run."""
        if not self._is_retried or not self._ran_out_of_memory or distributed.is_one_of_several():
            return False
        tell(f"a batch size of {self.batch_size} ran out of memory, so training starts again.")
        return True

    @property
    def reached(self) -> bool:
        return self.reason == "target"

    @property
    def best(self) -> int | None:
        """The job's best size so far, on the first rank. This run counts once it is stored."""
        return self._study.best

    @property
    def cost(self) -> float:
        """Of this run, up to its latest epoch or evaluation."""
        return self._definition.cost(self._progress.joules, self._progress.seconds)

    def on_train_begin(self) -> None:
        if self not in _running:
            raise _core.Error("this run has ended. Make a new BatchSizeOptimizer for the next.")
        super().on_train_begin()

    def on_train_end(self) -> None:
        """Report the result. It is also called at exit."""
        super().on_train_end()
        error = sys.exc_info()[1]
        self._end(None if error is self._outer_error or isinstance(error, SystemExit) else error)

    def _abandon(self) -> None:
        super().on_train_end()
        self._end(None, ended=False)

    def _on_batch_sizes(self, sizes: Collection[int], rounding: int) -> None:
        if all(abs(size - self.batch_size) >= rounding for size in sizes):
            raise _core.UsageError(
                f"this run is to have a batch size of {self.batch_size}, but the trainer has "
                f"{min(sizes)}. Give it the optimizer's `batch_size`."
            )

    def _on_resume(self) -> None:
        self._resumed = True

    def _agree_on_trial(self) -> tuple[str, int, float | None, float]:
        outcome: tuple[str, int, float | None, float] | _core.Error | None = None
        if distributed.is_first():
            trial = f"{time.time_ns() // 10**6:x}-{os.urandom(8).hex()}"
            try:
                outcome = trial, *self._study.begin(trial)
            except _core.Error as error:
                outcome = error
        first = distributed.gather(outcome)[0]
        if isinstance(first, tuple):
            return first
        raise first or _core.Error(
            "the first rank began no trial. Make the optimizer on all ranks."
        )

    def _note(self, spent: Spent, epochs: int) -> None:
        self._heard_metric |= spent.metric is not None
        metric = (
            spent.metric
            if spent.metric is not None and math.isfinite(spent.metric)
            else self._progress.metric
        )
        self._progress = Progress(
            "running", max(epochs, 1), spent.joules, spent.seconds, metric, spent.estimated
        )
        if self.reached:
            self._end(None)
        elif self._reporter:
            self._reporter.update(self._progress)

    def _state_after(self, error: BaseException | None, ended: bool) -> Reported:
        if not self.reached and _is_out_of_memory(error):
            return "out_of_memory"
        if not self.reached and (error or not self._progress.epochs or not (self.reason or ended)):
            return "failed"
        if not self._resumed and self._heard_metric:
            return "reached" if self.reached else "missed"
        if self._reporter:
            why = "went on from a checkpoint" if self._resumed else "was never given its metric"
            tell(f"this run {why}, so it does not count.")
        return "failed"

    def _tell_of_miss(self) -> None:
        how = "was stopped early, as too costly" if self.reason == "cost" else "has had all epochs"
        if not self.reason:
            how = f"ended after {self._progress.epochs} of its {self._definition.max_epochs} epochs"
        result = "Training starts again." if self._is_retried else "Its model is not done."
        tell(
            f"the run with a batch size of {self.batch_size} {how}, and has not reached its target "
            f"of {self._definition.target:g}. {result}"
        )

    def _end(self, error: BaseException | None, *, ended: bool = True) -> None:
        """`ended` is false if nobody said that the training had."""
        if _running.pop(self, None) != os.getpid():
            return
        state = self._state_after(error, ended)
        self._ran_out_of_memory = state == "out_of_memory"
        if self._reporter and state == "missed":
            self._tell_of_miss()
        if self._reporter:
            self._reporter.update(None)
        elif state != "out_of_memory":  # Which only the rank that it happened to knows.
            return
        try:
            self._study.report(self._trial, dataclasses.replace(self._progress, state=state))
        except _core.Error as failure:
            tell(f"the run's result was not stored: {failure}")


_running: dict[BatchSizeOptimizer, int] = {}  # With the process that made each.


@atexit.register
def _end_at_exit() -> None:
    for optimizer in list(_running):
        optimizer._end(getattr(sys, "last_value", None), ended=False)

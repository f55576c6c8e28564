"""The studies in a database, within one transaction.

Each change first locks its study's row, so any number of processes may share the database. A
trial's `ended` is its place among the study's results, and is null while it runs.
"""

import dataclasses
import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from joulemark import _core
from joulemark._trials.definition import LONGEST_WINDOW, Definition, Progress, Refusal, TrialRow

Execute = Callable[[str, Mapping[str, object]], Sequence[Sequence[Any]]]

LEASE_SECONDS = 180
_MOST_RUNNING = 1000
_COLUMNS = list(TrialRow.__annotations__)
# These say only that no result came, so one may still replace them.
_WITHOUT_RESULT = ("running", "expired", "failed")


class Store:
    """`execute` takes SQL with :named parameters, and returns its rows."""

    def __init__(self, execute: Execute) -> None:
        self._execute = execute
        self._read_results: dict[str, list[_core._StoredResult]] = {}

    def _sql(self, statement: str, **values: object) -> Sequence[Sequence[Any]]:
        return self._execute(statement, values)

    def define(
        self, job: str, definition: Definition, *, any_max_watts: bool = False
    ) -> Definition:
        """Returns it as it is stored."""
        given = dataclasses.asdict(definition)
        self._sql(
            "INSERT INTO jobs (name, definition) VALUES (:job, :given) ON CONFLICT DO NOTHING",
            job=job,
            given=json.dumps(given),
        )
        stored = dataclasses.asdict(self.definition(job))
        if any_max_watts:
            del given["max_watts"]
        if changes := [
            f"{key} {stored[key]}, not {given[key]}" for key in given if stored[key] != given[key]
        ]:
            raise Refusal(
                409,
                f"the job {job!r} is stored with {'; '.join(changes)}",
                "Its results would not be comparable, so give the changed job a new name",
            )
        return Definition(**stored)

    def names(self, after: str, limit: int) -> list[str]:
        rows = self._sql(
            "SELECT name FROM jobs WHERE name > :after ORDER BY name LIMIT :limit",
            after=after,
            limit=limit,
        )
        return [name for (name,) in rows]

    def definition(self, job: str) -> Definition:
        for (stored,) in self._sql("SELECT definition FROM jobs WHERE name = :job", job=job):
            return Definition(**json.loads(stored))
        raise Refusal(404, f"there is no job {job!r}", "Define it first")

    def begin(self, job: str, trial: str, batch_size: int | None = None) -> TrialRow:
        """Asking again gives the same trial. With `batch_size`, the client has chosen already."""
        definition = self._locked(job)
        if batch_size is not None and batch_size not in definition.sizes:
            raise Refusal(
                422, f"{batch_size} is not a size of {job!r}", f"Choose from {definition.sizes}"
            )
        if known := self._trial(job, trial):
            return known
        running = self._still_running(job)
        if len(running) >= _MOST_RUNNING:
            raise Refusal(429, f"{job!r} has {_MOST_RUNNING} running trials", "Wait until some end")
        ((asked, reached),) = self._sql(
            "SELECT asked, reached FROM jobs WHERE name = :job", job=job
        )
        bound = math.inf
        if batch_size is None:
            results = self._results(job, definition)
            _, batch_size, bound = definition.options().next_trial(
                results, running, reached, asked + 1
            )
        self._sql("UPDATE jobs SET asked = asked + 1 WHERE name = :job", job=job)
        self._sql(
            "INSERT INTO trials (job, id, number, batch_size, max_cost, state, started, lease_end) "
            "VALUES (:job, :trial, :number, :size, :bound, 'running', :now, :lease_end)",
            job=job,
            trial=trial,
            number=asked + 1,
            size=batch_size,
            bound=bound if math.isfinite(bound) else None,
            now=time.time(),
            lease_end=time.time() + LEASE_SECONDS,
        )
        return self.trial(job, trial)

    def report(self, job: str, trial: str, progress: Progress) -> TrialRow:
        """One that comes again, or is overtaken by a later one, changes nothing."""
        self._locked(job)
        known = self.trial(job, trial)
        told = dataclasses.asdict(progress)
        if progress.state in ("reached", "missed") and not (progress.epochs and progress.seconds):
            raise Refusal(
                422,
                f"a trial has {progress.state} its target in no epoch, or no time",
                "Report it as failed",
            )
        if known["state"] not in _WITHOUT_RESULT:
            again = all(cast(Mapping[str, object], known)[key] == told[key] for key in told)
            if (
                again
                or progress.state in _WITHOUT_RESULT
                or known["state"] == progress.state == "out_of_memory"
            ):
                return known
            raise Refusal(
                409, f"the trial {trial!r} has ended with another result", "Begin a new one"
            )
        if progress.state in _WITHOUT_RESULT and (
            known["state"] == "failed" or progress.seconds < known["seconds"]
        ):
            return known
        self._sql(
            "UPDATE trials SET state = :state, epochs = :epochs, joules = :joules, "
            "seconds = :seconds, metric = :metric, estimated = :estimated, "
            "lease_end = :lease_end, ended = :ended WHERE job = :job AND id = :trial",
            **told,
            lease_end=time.time() + LEASE_SECONDS,
            ended=None if progress.state == "running" else self._count_end(job, progress.state),
            job=job,
            trial=trial,
        )
        return self.trial(job, trial)

    def delete(self, job: str) -> None:
        self._locked(job)
        self._sql("DELETE FROM trials WHERE job = :job", job=job)
        self._sql("DELETE FROM jobs WHERE name = :job", job=job)

    def delete_trial(self, job: str, trial: str) -> None:
        self._locked(job)
        reached = int(self.trial(job, trial)["state"] == "reached")
        self._sql("DELETE FROM trials WHERE job = :job AND id = :trial", job=job, trial=trial)
        self._sql(
            "UPDATE jobs SET reached = reached - :reached WHERE name = :job",
            job=job,
            reached=reached,
        )

    def trial(self, job: str, trial: str) -> TrialRow:
        if known := self._trial(job, trial):
            return known
        raise Refusal(404, f"{job!r} has no trial {trial!r}", "Begin it first")

    def trials(self, job: str, before: int, limit: int) -> list[TrialRow]:
        """Newest first, from below that number."""
        self.definition(job)
        return self._trials(
            "number < :before ORDER BY number DESC LIMIT :limit",
            job=job,
            before=before,
            limit=limit,
        )

    def best(self, job: str, definition: Definition) -> int | None:
        return definition.options().best(self._results(job, definition))

    def totals(self, job: str) -> Sequence[Sequence[Any]]:
        """For each size and stored state: trials, joules, seconds, and how many were estimated."""
        return self._sql(
            "SELECT batch_size, state, COUNT(*), SUM(joules), SUM(seconds), "
            "SUM(CASE WHEN estimated THEN 1 ELSE 0 END) "
            "FROM trials WHERE job = :job GROUP BY batch_size, state",
            job=job,
        )

    def _locked(self, job: str) -> Definition:
        definition = self.definition(job)
        self._sql("UPDATE jobs SET asked = asked WHERE name = :job", job=job)
        return definition

    def _trial(self, job: str, trial: str) -> TrialRow | None:
        return next(iter(self._trials("id = :trial", job=job, trial=trial)), None)

    def _trials(self, condition: str, **values: object) -> list[TrialRow]:
        statement = (
            f"SELECT lease_end, {', '.join(_COLUMNS)} FROM trials WHERE job = :job AND {condition}"
        )
        trials = []
        for lease_end, *row in self._execute(statement, values):
            trial = cast(TrialRow, dict(zip(_COLUMNS, row, strict=True)))
            trial["estimated"] = bool(trial["estimated"])
            if trial["state"] == "running" and lease_end < time.time():
                trial["state"] = "expired"
            trials.append(trial)
        return trials

    def _count_end(self, job: str, state: str) -> int:
        self._read_results.pop(job, None)
        self._sql(
            "UPDATE jobs SET ended = ended + 1, reached = reached + :reached WHERE name = :job",
            job=job,
            reached=int(state == "reached"),
        )
        return int(self._sql("SELECT ended FROM jobs WHERE name = :job", job=job)[0][0])

    def _still_running(self, job: str) -> list[int]:
        """Their sizes, once the others have been ended."""
        sizes = []
        for trial, size, lease_end in self._sql(
            "SELECT id, batch_size, lease_end FROM trials WHERE job = :job AND ended IS NULL",
            job=job,
        ):
            if lease_end >= time.time():
                sizes.append(size)
                continue
            self._sql(
                "UPDATE trials SET state = 'expired', ended = :ended "
                "WHERE job = :job AND id = :trial",
                ended=self._count_end(job, "expired"),
                job=job,
                trial=trial,
            )
        return sizes

    def _results(self, job: str, definition: Definition) -> "list[_core._StoredResult]":
        """Reading these is most of what a request costs, so it is done once."""
        if job not in self._read_results:
            rows = self._sql(
                "SELECT batch_size, max_cost, joules, seconds, epochs, state FROM trials "
                "WHERE job = :job AND ended IS NOT NULL ORDER BY ended DESC LIMIT :window",
                job=job,
                window=definition.window or LONGEST_WINDOW,
            )
            self._read_results[job] = [_result_from(*row) for row in reversed(rows)]
        return self._read_results[job]


def _result_from(
    size: int, bound: float | None, joules: float, seconds: float, epochs: int, state: str
) -> "_core._StoredResult":
    epochs = 0 if state in _WITHOUT_RESULT else epochs
    return (
        size,
        bound or math.inf,
        joules,
        seconds,
        epochs,
        state == "reached",
        state == "out_of_memory",
    )

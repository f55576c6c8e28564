"""A study in a SQLite file, with nothing but the standard library."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from joulemark._core import Error
from joulemark._trials.definition import Definition, Progress
from joulemark._trials.schema import migrate
from joulemark._trials.store import Store


def _store_in(database: sqlite3.Connection) -> Store:
    def execute(statement: str, values: Mapping[str, object]) -> list[Any]:
        return database.execute(statement, values).fetchall()

    tables = {name for (name,) in execute("SELECT name FROM sqlite_master WHERE type='table'", {})}
    if tables and not tables >= {"alembic_version", "jobs", "trials"}:
        raise sqlite3.DatabaseError("it belongs to another program")
    if not migrate(execute, tables):
        raise sqlite3.DatabaseError("it is from a newer joulemark")
    return Store(execute)


class LocalStudy:
    def __init__(self, path: Path, name: str, definition: Definition, any_max_watts: bool) -> None:
        self._any_max_watts = any_max_watts
        self._path = path.expanduser().absolute()
        self._name = name
        self._definition = definition
        self.best: int | None = None

    @contextlib.contextmanager
    def _store(self) -> Iterator[Store]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(self._path, timeout=60, isolation_level=None)
            with contextlib.closing(database):
                database.execute("BEGIN IMMEDIATE")
                yield _store_in(database)
                database.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            raise Error(
                f"cannot use the database {str(self._path)!r}: {error}. Name another file."
            ) from None

    def begin(self, trial: str) -> tuple[int, float | None, float]:
        with self._store() as store:
            stored = store.define(self._name, self._definition, any_max_watts=self._any_max_watts)
            row = store.begin(self._name, trial)
            self._definition, self.best = stored, store.best(self._name, stored)
        return row["batch_size"], row["max_cost"], stored.max_watts

    def report(self, trial: str, progress: Progress) -> None:
        with self._store() as store:
            store.report(self._name, trial, progress)
            if progress.state != "running":
                self.best = store.best(self._name, self._definition)

"""The server's connections."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy

from joulemark._core import Error
from joulemark._trials.schema import migrate
from joulemark._trials.store import Execute, Store

_MIGRATION_LOCK = 0x6A6F756C65  # Any number that no other program takes.


def _engine_for(place: str) -> sqlalchemy.Engine:
    if "://" not in place:
        url = sqlalchemy.URL.create("sqlite", database=str(Path(place).absolute()))
    elif (url := sqlalchemy.make_url(place)).get_backend_name() in ("postgres", "postgresql"):
        # What is given here replaces what the URL or the environment says, so it takes that along.
        given = url.normalized_query.get("options") or [os.environ.get("PGOPTIONS", "")]
        options = {
            "connect_timeout": url.query.get("connect_timeout", 5),
            "options": " ".join(["-c idle_in_transaction_session_timeout=30s", *given]),
        }
        url = url.set(drivername="postgresql+psycopg")
        return sqlalchemy.create_engine(url, pool_pre_ping=True, pool_size=10, connect_args=options)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise Error("that is no database. Name a SQLite file, or postgresql://USER@HOST/NAME.")
    # SQLite has one writer, and threads that wait for it would only poll.
    engine = sqlalchemy.create_engine(
        url, pool_size=1, max_overflow=0, connect_args={"timeout": 30, "isolation_level": None}
    )
    sqlalchemy.event.listen(engine, "begin", lambda link: link.exec_driver_sql("BEGIN IMMEDIATE"))
    return engine


def _execute_on(link: sqlalchemy.Connection) -> Execute:
    def execute(statement: str, values: Mapping[str, object]) -> Sequence[Sequence[Any]]:
        result = link.execute(sqlalchemy.text(statement), values)
        return result.fetchall() if result.returns_rows else []

    return execute


class Database:
    """`place` is a SQLite file, or a URL. Replicas may start on it at the same time."""

    def __init__(self, place: str) -> None:
        try:
            self._engine = _engine_for(place)
            self._migrate()
        except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
            cause = " ".join(str(getattr(error, "orig", "its URL is malformed")).split())
            raise Error(f"cannot use the database: {cause}. Check --database.") from None

    def _migrate(self) -> None:
        with self._engine.begin() as link:
            if link.dialect.name == "postgresql":
                link.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            if not migrate(_execute_on(link), sqlalchemy.inspect(link).get_table_names()):
                raise Error(
                    "the database is from a newer joulemark, or another program. Name another."
                )

    @contextlib.contextmanager
    def store(self) -> Iterator[Store]:
        """One transaction, which an exception undoes."""
        with self._engine.begin() as link:
            yield Store(_execute_on(link))

"""The database's versions, in SQL that SQLite and PostgreSQL both take.

Never change one that has been released.
"""

from collections.abc import Collection

from joulemark._trials.store import Execute

REVISIONS = {
    "0001": [
        """CREATE TABLE jobs (
            name TEXT PRIMARY KEY,
            definition TEXT NOT NULL,
            asked BIGINT NOT NULL DEFAULT 0,
            ended BIGINT NOT NULL DEFAULT 0,
            reached BIGINT NOT NULL DEFAULT 0
        )""",
        """CREATE TABLE trials (
            job TEXT NOT NULL REFERENCES jobs (name),
            id TEXT NOT NULL,
            number BIGINT NOT NULL,
            batch_size INTEGER NOT NULL,
            max_cost DOUBLE PRECISION,
            state TEXT NOT NULL,
            started DOUBLE PRECISION NOT NULL,
            lease_end DOUBLE PRECISION NOT NULL,
            ended BIGINT,
            epochs INTEGER NOT NULL DEFAULT 0,
            joules DOUBLE PRECISION NOT NULL DEFAULT 0,
            seconds DOUBLE PRECISION NOT NULL DEFAULT 0,
            metric DOUBLE PRECISION,
            estimated BOOLEAN NOT NULL DEFAULT FALSE,
            PRIMARY KEY (job, id),
            UNIQUE (job, number)
        )""",
        "CREATE INDEX trials_by_end ON trials (job, ended)",
    ],
}


def migrate(execute: Execute, tables: Collection[str]) -> bool:
    """Updates a database that has `tables`. It gives False if its version is unknown."""
    # Released databases have this table, which Alembic made in some of them.
    if "alembic_version" not in tables:
        execute("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)", {})
    versions = {version for (version,) in execute("SELECT version_num FROM alembic_version", {})}
    if not versions <= REVISIONS.keys():
        return False
    for revision, statements in REVISIONS.items():
        if revision > max(versions, default=""):
            for statement in (*statements, "DELETE FROM alembic_version"):
                execute(statement, {})
            execute("INSERT INTO alembic_version VALUES (:revision)", {"revision": revision})
    return True

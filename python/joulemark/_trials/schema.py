"""The database's versions, in SQL that SQLite and PostgreSQL both take.

The server applies them through Alembic, and a training script by itself, with the same result.
Never change one that has been released.
"""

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

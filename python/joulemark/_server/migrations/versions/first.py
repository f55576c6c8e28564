"""Jobs and their trials."""

from alembic import op

from joulemark._trials.schema import REVISIONS

revision = "0001"
down_revision = None


def upgrade() -> None:
    for statement in REVISIONS[revision]:
        op.execute(statement)

"""A person's own command gets a log beside its thread's."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("threads", sa.Column("parent_id", sa.Text))

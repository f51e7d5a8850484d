"""Logs each request to the host of a credential."""

import sqlalchemy as sa
from alembic import op

revision = "10"
down_revision = "9"


def upgrade() -> None:
    op.create_table(
        "credential_uses",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", sa.Float, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("thread_id", sa.Text),
        sa.Column("task", sa.Integer),
        sa.Column("credential", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("is_write", sa.Boolean, nullable=False),
        sa.Column("approval", sa.Text, nullable=False),
        sa.Column("card", sa.Integer),
        sa.Column("decided_by", sa.JSON, nullable=False),
        sa.Column("status", sa.Text),
        sa.Column("held_until", sa.Float, index=True),
        sa.Index("credential_uses_by_card", "thread_id", "card"),
    )

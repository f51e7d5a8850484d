"""Keeps schedules and the alerts of triggers, and tells their tasks from people's."""

import sqlalchemy as sa
from alembic import op

revision = "11"
down_revision = "10"


def upgrade() -> None:
    op.create_table(
        "schedules",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("label", sa.Text),
        sa.Column("owner", sa.JSON),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("cron", sa.Text, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("next_at", sa.BigInteger, nullable=False),
        sa.Column("open_run", sa.Text),
        sa.Column("last_answer", sa.JSON),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("is_paused", sa.Boolean, nullable=False),
        sa.Column("obstacle", sa.Text),
    )
    op.create_table(
        "alerts",
        sa.Column("trigger", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("at", sa.Float, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("likeness", sa.Text, nullable=False),
        sa.Column("thread_id", sa.Text),
        sa.Column("began_task", sa.Boolean, nullable=False),
        sa.Index("alerts_by_time", "trigger", "at"),
        sa.Index("alerts_by_digest", "trigger", "digest"),
    )
    for table in ("turns", "ledger"):
        op.add_column(table, sa.Column("is_standing", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("ledger_by_channel", "ledger", ["channel", "hour"])

"""Threads and their event log."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "threads",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("ref", sa.Text, nullable=False),
        sa.Column("last_seq", sa.Integer, nullable=False),
        sa.Column("driven_seq", sa.Integer, nullable=False),
        sa.Column("delivered_seq", sa.Integer, nullable=False),
        sa.UniqueConstraint("channel", "ref", name="threads_by_ref"),
    )
    op.create_table(
        "events",
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("data", sa.JSON, nullable=False),
    )
    op.create_table(
        "inbox",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("ref", sa.Text, primary_key=True),
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False),
        sa.Column("seq", sa.Integer, nullable=False),
        sa.Column("sent_at", sa.BigInteger, nullable=False),
        sa.Column("stops", sa.Text),
        sa.Index("inbox_by_time", "channel", "sent_at"),
    )
    op.create_table(
        "posts",
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("ref", sa.Text),
        sa.Index("posts_by_ref", "ref"),
    )
    op.create_table(
        "keyboards",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False),
    )

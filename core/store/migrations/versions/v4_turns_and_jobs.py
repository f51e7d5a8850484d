"""Limits on tasks at once, retention, and on PostgreSQL the workers' queue."""

import time

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("threads", sa.Column("active_at", sa.BigInteger, nullable=False, server_default="0"))
    op.execute(sa.table("threads", sa.column("active_at")).update().values(active_at=int(time.time())))
    behind = sa.text("driven_seq < last_seq OR delivered_seq < last_seq")
    op.create_index("threads_unfinished", "threads", ["channel"], sqlite_where=behind, postgresql_where=behind)
    op.create_index("threads_by_parent", "threads", ["parent_id"])
    op.create_index("inbox_by_thread", "inbox", ["thread_id"])
    op.create_table(
        "turns",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False, unique=True),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("most", sa.Integer, nullable=False),
        sa.Column("is_running", sa.Boolean, nullable=False),
    )
    op.create_table("facts", sa.Column("name", sa.Text, primary_key=True), sa.Column("value", sa.Text, nullable=False))
    if (db := op.get_bind()).dialect.name == "postgresql":
        from procrastinate.schema import SchemaManager

        db.exec_driver_sql(SchemaManager.get_schema(), execution_options={"no_parameters": True})

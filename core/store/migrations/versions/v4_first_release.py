"""Makes the first released schema, and on PostgreSQL the workers' queue."""

import sqlalchemy as sa
from alembic import op

revision = "4"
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
        sa.Column("parent_id", sa.Text),
        sa.Column("active_at", sa.BigInteger, nullable=False, server_default="0"),
        sa.UniqueConstraint("channel", "ref", name="threads_by_ref"),
        sa.Index("threads_by_parent", "parent_id"),
    )
    unfinished = sa.text("driven_seq < last_seq OR delivered_seq < last_seq")
    op.create_index("threads_unfinished", "threads", ["channel"], sqlite_where=unfinished, postgresql_where=unfinished)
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
        sa.Index("inbox_by_thread", "thread_id"),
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
    op.create_table(
        "notes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("channel", sa.Text, nullable=False, index=True),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "spending",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("day", sa.Text, primary_key=True),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cached_tokens", sa.BigInteger, nullable=False),
        sa.Column("dollars", sa.Float, nullable=False),
    )
    op.create_table(
        "turns",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False, unique=True),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("most", sa.Integer, nullable=False),
        sa.Column("is_running", sa.Boolean, nullable=False),
    )
    op.create_table(
        "facts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    db = op.get_bind()
    if db.dialect.name == "postgresql":
        from procrastinate.schema import SchemaManager  # It comes with the `postgres` extra.

        db.exec_driver_sql(SchemaManager.get_schema(), execution_options={"no_parameters": True})

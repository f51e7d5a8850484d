"""A channel's notes, and what it has spent each day."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "notes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("channel", sa.Text, nullable=False, index=True),
        sa.Column("text", sa.Text, nullable=False),
    )
    spending = op.create_table(
        "spending",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("day", sa.Text, primary_key=True),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cached_tokens", sa.BigInteger, nullable=False),
        sa.Column("dollars", sa.Float, nullable=False),
    )
    threads = sa.table("threads", sa.column("id"), sa.column("channel"))
    events = sa.table("events", sa.column("thread_id"), sa.column("type"), sa.column("data", sa.JSON))
    day = sa.func.substr(events.c.data["at"].as_string(), 1, 10).label("day")
    kinds = ("input_tokens", "output_tokens", "cached_tokens")
    totals = (sa.func.sum(events.c.data[("usage", kind)].as_integer()) for kind in kinds)
    so_far = sa.select(threads.c.channel, day, *totals, sa.literal(0.0)).group_by(threads.c.channel, day)
    replies = so_far.where(events.c.thread_id == threads.c.id, events.c.type == "reply")
    op.execute(spending.insert().from_select(list(spending.c), replies))

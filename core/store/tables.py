"""The schema. `events` is the record; the other tables say how far its readers have come."""

import sqlalchemy as sa

metadata = sa.MetaData()

threads = sa.Table(
    "threads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("ref", sa.Text, nullable=False),
    sa.Column("last_seq", sa.Integer, nullable=False, default=0),
    sa.Column("driven_seq", sa.Integer, nullable=False, default=0),
    sa.Column("delivered_seq", sa.Integer, nullable=False, default=0),
    sa.Column("parent_id", sa.Text),  # Of an aside, whose `ref` is only its id.
    sa.UniqueConstraint("channel", "ref", name="threads_by_ref"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
)

# People's messages that were accepted. The key is what makes a second delivery harmless.
inbox = sa.Table(
    "inbox",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("ref", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False),
    sa.Column("seq", sa.Integer, nullable=False),
    sa.Column("sent_at", sa.BigInteger, nullable=False),
    sa.Column("stops", sa.Text),  # "thread" or "channel", for a stop.
    sa.Index("inbox_by_time", "channel", "sent_at"),
)

# The bot's messages. A row with no ref was being sent, and may have arrived.
posts = sa.Table(
    "posts",
    metadata,
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("ref", sa.Text),
    sa.Index("posts_by_ref", "ref"),
)

# Which thread's task has each channel's terminal.
keyboards = sa.Table(
    "keyboards",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False),
)

# These two are kept up to date as events are appended, so that nothing has to read a whole channel's logs.
notes = sa.Table(
    "notes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("channel", sa.Text, nullable=False, index=True),
    sa.Column("text", sa.Text, nullable=False),
)

spending = sa.Table(
    "spending",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("day", sa.Text, primary_key=True),  # In UTC, as in 2026-01-31.
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("cached_tokens", sa.BigInteger, nullable=False),
    sa.Column("dollars", sa.Float, nullable=False),
)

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
    sa.Column("active_at", sa.BigInteger, nullable=False, server_default="0"),  # In Unix seconds.
    sa.Column("is_private", sa.Boolean, nullable=False, server_default=sa.false()),  # Hidden from its own channel.
    sa.UniqueConstraint("channel", "ref", name="threads_by_ref"),
)
IS_BUSY = threads.c.driven_seq < threads.c.last_seq
IS_UNFINISHED = IS_BUSY | (threads.c.delivered_seq < threads.c.last_seq)
sa.Index("threads_unfinished", threads.c.channel, sqlite_where=IS_UNFINISHED, postgresql_where=IS_UNFINISHED)
sa.Index("threads_by_parent", threads.c.parent_id)

events = sa.Table(
    "events",
    metadata,
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
)

# People's messages that were dealt with. The key is what makes a second delivery harmless.
inbox = sa.Table(
    "inbox",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("ref", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False),
    sa.Column("seq", sa.Integer, nullable=False),  # 0 for one that was refused.
    sa.Column("sent_at", sa.BigInteger, nullable=False),
    sa.Column("stops", sa.Text),  # "thread" or "channel", for a stop.
    sa.Index("inbox_by_time", "channel", "sent_at"),
    sa.Index("inbox_by_thread", "thread_id"),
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

# The threads that are running a task, or waiting to, in the order that they asked.
turns = sa.Table(
    "turns",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False, unique=True),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("most", sa.Integer, nullable=False),  # How many may run in that channel.
    sa.Column("is_running", sa.Boolean, nullable=False),
)

# Who can see each channel, as its latest message said. Workers hear no messages.
audiences = sa.Table(
    "audiences",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("is_private", sa.Boolean, nullable=False),
    sa.Column("person", sa.JSON, nullable=False),
)

# What all the bot's processes must agree on.
facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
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

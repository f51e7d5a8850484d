"""The schema. `events` is the record, and each table has a file beside this one that says what it is for."""

import sqlalchemy as sa

SCHEMA_VERSION = "13"  # This is the revision of the latest migration.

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
    sa.Column("parent_id", sa.Text),  # A manual command or an aside has a parent. Its `ref` repeats its id.
    sa.Column("active_at", sa.BigInteger, nullable=False, server_default="0"),  # Unix seconds.
    # A private thread is hidden from the rest of its channel.
    sa.Column("is_private", sa.Boolean, nullable=False, server_default=sa.false()),
    # A closed thread has given its ref up to a fresh one. It keeps a copy here, and its `ref` repeats its id.
    sa.Column("former_ref", sa.Text),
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

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

inbox = sa.Table(
    "inbox",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("ref", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False),
    sa.Column("seq", sa.Integer, nullable=False),
    sa.Column("sent_at", sa.BigInteger, nullable=False),
    sa.Column("stops", sa.Text),
    sa.Index("inbox_by_time", "channel", "sent_at"),
    sa.Index("inbox_by_thread", "thread_id"),
)

overheard = sa.Table(
    "overheard",
    metadata,
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("ref", sa.Text, primary_key=True),
    sa.Column("sent_at", sa.BigInteger),
)

posts = sa.Table(
    "posts",
    metadata,
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("ref", sa.Text),
    sa.Index("posts_by_ref", "ref"),
)

keyboards = sa.Table(
    "keyboards",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False),
)

task_slots = sa.Table(
    "turns",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), nullable=False, unique=True),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("most", sa.Integer, nullable=False),  # The channel's limit on tasks at once.
    sa.Column("is_running", sa.Boolean, nullable=False),
    sa.Column("is_standing", sa.Boolean, nullable=False, server_default=sa.false()),
)

audiences = sa.Table(
    "audiences",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("is_private", sa.Boolean, nullable=False),
    sa.Column("person", sa.JSON, nullable=False),
)

facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

# These three are kept up to date as events are appended, so that nothing has to read a whole channel's logs.
notes = sa.Table(
    "notes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("channel", sa.Text, nullable=False, index=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("is_agents", sa.Boolean, nullable=False, server_default=sa.false()),
)

spending = sa.Table(
    "spending",
    metadata,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("day", sa.Text, primary_key=True),  # The day is in UTC, as in 2026-01-31.
    sa.Column("model", sa.Text, primary_key=True),  # It is empty for what was spent before schema 8.
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("cached_tokens", sa.BigInteger, nullable=False),
    sa.Column("dollars", sa.Float, nullable=False),
)

# A row outlasts its thread, so it has no foreign key.
ledger = sa.Table(
    "ledger",
    metadata,
    sa.Column("thread_id", sa.Text, primary_key=True),
    sa.Column("task", sa.Integer, primary_key=True),  # The seq of its start, or 0 where the task is not known.
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("hour", sa.BigInteger, primary_key=True),  # Hours since 1970, in UTC.
    sa.Column("last_at", sa.BigInteger, nullable=False),  # Unix seconds.
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("tokens", sa.BigInteger, nullable=False),
    sa.Column("dollars", sa.Float, nullable=False),
    sa.Column("is_standing", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("ledger_by_person", "person", "hour"),
    sa.Index("ledger_by_channel", "channel", "hour"),
)

# A request may belong to no thread, so this has no foreign key.
credential_uses = sa.Table(
    "credential_uses",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("at", sa.Float, nullable=False),  # Unix seconds.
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

schedules = sa.Table(
    "schedules",
    metadata,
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

alerts = sa.Table(
    "alerts",
    metadata,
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

# A row may outlast its thread, so it has no foreign key. Times are in Unix seconds.
links = sa.Table(
    "links",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("channel", sa.Text, nullable=False, index=True),
    sa.Column("thread_id", sa.Text, nullable=False),
    sa.Column("person", sa.JSON, nullable=False),
    sa.Column("port", sa.Integer),
    sa.Column("site", sa.Text, index=True),
    sa.Column("expires_at", sa.Float, nullable=False),
    sa.Column("browser", sa.Text),
    sa.Column("present_until", sa.Float, nullable=False),
    sa.Column("has_keyboard", sa.Boolean, nullable=False),
    sa.Column("typed_at", sa.Float, nullable=False),
)

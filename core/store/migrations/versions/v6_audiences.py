"""Records which channels and threads are private."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    audiences = op.create_table(
        "audiences",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("is_private", sa.Boolean, nullable=False),
        sa.Column("person", sa.JSON, nullable=False),
    )
    op.add_column("threads", sa.Column("is_private", sa.Boolean, nullable=False, server_default=sa.false()))
    threads = sa.table("threads", *map(sa.column, ("id", "channel", "ref", "parent_id", "is_private")))
    inbox = sa.table("inbox", sa.column("channel"), sa.column("ref"))

    # Each channel keeps its sandbox, and the work that runs there, until its next message says what it is.
    channels = op.get_bind().scalars(sa.select(threads.c.channel).distinct())
    op.bulk_insert(audiences, [{"channel": channel, "is_private": False, "person": []} for channel in channels])

    # A Discord thread that grew from a message to the bot is public. Any other may be private, until its next message.
    grew_from_a_message = sa.exists().where(inbox.c.channel == threads.c.channel, inbox.c.ref == threads.c.ref)
    is_a_thread = threads.c.parent_id.is_(None) & (threads.c.channel != sa.literal("discord:").concat(threads.c.ref))
    unknown = threads.update().where(threads.c.channel.startswith("discord:"), is_a_thread, ~grew_from_a_message)
    op.execute(unknown.values(is_private=True))

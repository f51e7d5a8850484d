"""Lets a conversation be closed, and notes what people say to each other in the bot's threads."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.add_column("threads", sa.Column("former_ref", sa.Text))
    op.create_table(
        "overheard",
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
        sa.Column("ref", sa.Text, primary_key=True),
        sa.Column("sent_at", sa.BigInteger),
    )

"""Keeps the private links to the terminal's page and to previews."""

import sqlalchemy as sa
from alembic import op

revision = "13"
down_revision = "12"


def upgrade() -> None:
    op.create_table(
        "links",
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

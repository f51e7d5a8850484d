"""Counts spending by model, and keeps the pictures that a model is shown."""

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("thread_id", sa.Text, sa.ForeignKey("threads.id"), primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    # SQLite can't change a table's key.
    op.execute("CREATE TABLE old_spending AS SELECT * FROM spending")
    op.drop_table("spending")
    op.create_table(
        "spending",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("day", sa.Text, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cached_tokens", sa.BigInteger, nullable=False),
        sa.Column("dollars", sa.Float, nullable=False),
    )
    amounts = "input_tokens, output_tokens, cached_tokens, dollars"
    op.execute(f"INSERT INTO spending SELECT channel, day, '', {amounts} FROM old_spending")
    op.drop_table("old_spending")

"""Tells the agent's own notes from the team's."""

import sqlalchemy as sa
from alembic import op

revision = "12"
down_revision = "11"


def upgrade() -> None:
    op.add_column("notes", sa.Column("is_agents", sa.Boolean, nullable=False, server_default=sa.false()))

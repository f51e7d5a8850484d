"""Who can see each channel. That decides its sandbox, so all of the bot's processes must know it."""

import sqlalchemy as sa

from core.settings.channels import Audience, Channels
from core.store.database import Database, Queries, lock, transaction
from core.store.tables import audiences


class Audiences(Queries):
    """Keeps the database and this process's `Channels` in step."""

    def __init__(self, database: Database, channels: Channels) -> None:
        super().__init__(database)
        self._channels = channels

    async def note(self, channel: str, audience: Audience | None) -> None:
        """With None, the platform did not say. A channel that is new then counts as private."""
        self._channels.audiences[channel] = await self._store(channel, audience)

    async def recall(self, channel: str | None = None) -> None:
        """What other processes have noted, of that channel or of all."""
        self._channels.audiences |= await self._read(channel)

    @transaction
    def _store(self, db: sa.Connection, channel: str, audience: Audience | None) -> Audience:
        lock(db, channel)
        known = _select(db, channel).get(channel)
        audience = audience or known or Audience(is_private=True)
        if audience != known:
            db.execute(audiences.delete().filter_by(channel=channel))
            row = {"channel": channel, "is_private": audience.is_private, "person": sorted(audience.person)}
            db.execute(audiences.insert(), row)
        return audience

    @transaction
    def _read(self, db: sa.Connection, channel: str | None) -> dict[str, Audience]:
        return _select(db, channel)


def _select(db: sa.Connection, channel: str | None) -> dict[str, Audience]:
    rows = db.execute(sa.select(audiences).where(audiences.c.channel == channel if channel else sa.true()))
    return {row.channel: Audience(row.is_private, frozenset(row.person)) for row in rows}

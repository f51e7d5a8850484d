"""Who can see each channel, as its latest message said."""

import sqlalchemy as sa

from core.settings.channels import Audience
from core.store.tables import audiences

_ALL = sa.select(audiences)
_OF_CHANNEL = _ALL.filter_by(channel=sa.bindparam("channel"))


class AudienceStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def read(self, channel: str | None = None) -> dict[str, Audience]:
        """Returns the audience of that channel, or of all, by the channel's name."""
        rows = self._db.execute(_OF_CHANNEL, {"channel": channel}) if channel else self._db.execute(_ALL)
        return {row.channel: Audience(row.is_private, frozenset(row.person)) for row in rows}

    def write(self, channel: str, audience: Audience) -> None:
        self._db.execute(audiences.delete().filter_by(channel=channel))
        row = {"channel": channel, "is_private": audience.is_private, "person": sorted(audience.person)}
        self._db.execute(audiences.insert(), row)

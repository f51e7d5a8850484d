"""Who can see each channel, as its latest message said."""

import sqlalchemy as sa

from core.settings.channels import Audience
from core.store.tables import audiences


class AudienceStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def read(self, channel: str | None = None) -> dict[str, Audience]:
        """Returns the audience of that channel, or of all, by the channel's name."""
        query = sa.select(audiences)
        if channel:
            query = query.filter_by(channel=channel)
        return {row.channel: Audience(row.is_private, frozenset(row.person)) for row in self._db.execute(query)}

    def write(self, channel: str, audience: Audience) -> None:
        self._db.execute(audiences.delete().filter_by(channel=channel))
        row = {"channel": channel, "is_private": audience.is_private, "person": sorted(audience.person)}
        self._db.execute(audiences.insert(), row)

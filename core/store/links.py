"""The private links to the terminal's page and to previews, and who has each one open."""

import time

import sqlalchemy as sa

from core.store.tables import links
from core.values import Person, Value


class PrivateLink(Value):
    digest: str  # This is the hash of its token, which only the person has.
    channel: str
    thread_id: str  # The person has asked for it in this conversation.
    person: Person
    port: int | None = None  # A link to the terminal has no port, and no site.
    site: str | None = None
    expires_at: float
    browser: str | None = None  # This is the hash of a secret of the one browser that has opened it.
    present_until: float = 0  # The process that serves its page keeps moving this on.
    has_keyboard: bool = False
    typed_at: float = 0  # Taking the keyboard counts too.

    @property
    def is_expired(self) -> bool:
        return self.expires_at <= time.time()

    @property
    def is_present(self) -> bool:
        return self.present_until > time.time()


class LinkStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def add(self, link: PrivateLink) -> None:
        self._db.execute(links.insert(), link.model_dump(mode="json"))

    def change(self, link: PrivateLink, **values: object) -> PrivateLink:
        self._db.execute(links.update().filter_by(digest=link.digest).values(values))
        return link.model_copy(update=values)

    def get(self, digest: str) -> PrivateLink | None:
        return next(iter(self._select(links.c.digest == digest)), None)

    def of_site(self, site: str) -> PrivateLink | None:
        return next(iter(self._select(links.c.site == site)), None)

    def present(self, channel: str) -> list[PrivateLink]:
        return self._select(links.c.channel == channel, links.c.present_until > time.time())

    def with_keyboard(self, channel: str) -> PrivateLink | None:
        return next(iter(self._select(links.c.channel == channel, links.c.has_keyboard)), None)

    def delete_expired(self, channel: str) -> None:
        is_expired = links.c.expires_at < time.time()
        self._db.execute(links.delete().where(links.c.channel == channel, is_expired, ~links.c.has_keyboard))

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[PrivateLink]:
        return [PrivateLink(**row) for row in self._db.execute(sa.select(links).where(*conditions)).mappings()]

"""Who can see a channel or a thread."""

from functools import partial

from core.settings.channels import Audience, Channels
from core.store.database import Database
from core.store.transaction import Transaction
from core.values import Thread


def is_hidden(db: Transaction, thread: Thread, viewer: Thread) -> bool:
    """Says whether `thread` is private, so that nothing of it may show in `viewer`."""
    return thread.main.id != viewer.main.id and db.threads.is_private(thread.main)


class Audiences:
    """A channel's audience decides its sandbox. Workers hear no messages, so they learn it from the database."""

    def __init__(self, database: Database, channels: Channels) -> None:
        self._database = database
        self._channels = channels

    async def save(self, channel: str, audience: Audience | None) -> None:
        """None means that the platform did not say. A channel that is new then counts as private."""
        saved = await self._database.run(partial(_save, channel=channel, audience=audience))
        self._channels.audiences[channel] = saved

    async def load(self, channel: str | None = None) -> None:
        """Reads what other processes have saved, for that channel or for all."""
        saved = await self._database.run(lambda db: db.audiences.read(channel))
        self._channels.audiences.update(saved)


def _save(db: Transaction, channel: str, audience: Audience | None) -> Audience:
    db.lock(channel)
    known = db.audiences.read(channel).get(channel)
    audience = audience or known or Audience(is_private=True)
    if audience != known:
        db.audiences.write(channel, audience)
    return audience

"""What a piece of work can read and write while its transaction lasts."""

from collections.abc import Callable

import sqlalchemy as sa

from core.store.alerts import AlertStore
from core.store.audiences import AudienceStore
from core.store.blobs import BlobStore
from core.store.credential_uses import CredentialUseStore
from core.store.events import EventStore
from core.store.facts import FactStore
from core.store.inbox import InboxStore
from core.store.keyboards import KeyboardStore
from core.store.ledger import LedgerStore
from core.store.links import LinkStore
from core.store.notes import NoteStore
from core.store.overheard import OverheardStore
from core.store.posts import PostStore
from core.store.schedules import ScheduleStore
from core.store.slots import SlotStore
from core.store.spending import SpendingStore
from core.store.threads import ThreadStore

NOTIFY_CHANNEL = "shellhand"

_LOCK = sa.text("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))")
_NOTIFY = sa.text(f"SELECT pg_notify('{NOTIFY_CHANNEL}', :payload)")


class Transaction:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.after_commit: list[Callable[[], None]] = []  # These are called on the event loop.
        self._is_shared = connection.dialect.name == "postgresql"
        self._locks: set[str] = set()

        self.threads = ThreadStore(connection, self.lock)
        self.events = EventStore(connection)
        self.blobs = BlobStore(connection)
        self.inbox = InboxStore(connection)
        self.overheard = OverheardStore(connection)
        self.posts = PostStore(connection)
        self.keyboards = KeyboardStore(connection)
        self.slots = SlotStore(connection)
        self.audiences = AudienceStore(connection)
        self.notes = NoteStore(connection)
        self.spending = SpendingStore(connection)
        self.ledger = LedgerStore(connection)
        self.credential_uses = CredentialUseStore(connection)
        self.schedules = ScheduleStore(connection)
        self.alerts = AlertStore(connection)
        self.links = LinkStore(connection)
        self.facts = FactStore(connection, self.lock)

    def lock(self, name: str) -> None:
        """Holds a lock until the transaction ends. On SQLite, a transaction has the whole database already.

        Work that writes to a channel, or decides from what it reads there, locks the channel's name first.
        """
        if self._is_shared and name not in self._locks:
            self.connection.execute(_LOCK, {"name": f"shellhand {name}"})
            self._locks.add(name)

    def notify(self, payload: str) -> None:
        """Sends the payload to the other processes at the commit. On SQLite there are none to tell."""
        if self._is_shared:
            self.connection.execute(_NOTIFY, {"payload": payload})

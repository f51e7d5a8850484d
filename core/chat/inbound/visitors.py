"""Decides who gets in with a private link, and takes the stops that they send from its page."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache, TTLCache

from core.browser.links import KeptOutError, NoSuchLinkError
from core.browser.rights import may_type, refusal_for
from core.chat.inbound.incoming import Envelope
from core.chat.inbound.intake import Intake
from core.errors import ChatError, ChatUnavailableError, StoreError
from core.ports.chat import Chat, Member
from core.ports.dispatcher import Dispatcher
from core.ports.rooms import OpenRooms, Place
from core.ports.sandbox import Sandbox
from core.settings.channels import Channels
from core.store.links import PrivateLink
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.thread.privacy import Audiences, is_hidden
from core.values import Thread

_RECHECK_SECONDS = 60
_LOOKUP_SECONDS = 5
_MAX_CACHED = 1000


@dataclass(frozen=True)
class Rights:
    may_type: bool


class Visitors:
    def __init__(
        self,
        chat: Chat,
        logs: ThreadLogs,
        channels: Channels,
        dispatcher: Dispatcher,
        open_rooms: OpenRooms,
        sandboxes: Callable[[str], Sandbox],
    ) -> None:
        self._chat = chat
        self._logs = logs
        self._channels = channels
        self._dispatcher = dispatcher
        self._open_rooms = open_rooms
        self._sandboxes = sandboxes
        # The key of both is a link's digest.
        self._lookups: TTLCache[str, asyncio.Task[None]] = TTLCache(_MAX_CACHED, _RECHECK_SECONDS)
        self._members: LRUCache[str, Member | None] = LRUCache(_MAX_CACHED)

    async def rights_of(self, link: PrivateLink) -> Rights:
        """Raises `KeptOutError`, or `ChatUnavailableError` if the platform has never said who this is."""
        if link.is_expired:
            raise NoSuchLinkError
        member = await self._member(link)
        # The lookup comes first, since it learns whether the channel is private, and that decides its sandbox.
        is_team_host = self._sandboxes(link.channel).is_team_host
        if refusal := refusal_for(member, self._channels, link.channel, link.port, is_team_host):
            raise KeptOutError(refusal)
        return Rights(may_type=member is not None and may_type(member, self._channels[link.channel]))

    async def stop(self, link: PrivateLink, thread_id: str) -> None:
        thread = await self._logs.database.run(lambda db: _visible_thread(db, link, thread_id))
        if not thread:
            return
        envelope = Envelope(thread.channel, thread.ref, f"browser/{secrets.token_hex(8)}", sent_at=0)
        for stopped in await Intake(self._logs).accept_stop(envelope, link.person, only=thread, in_browser=True):
            self._dispatcher.interrupt(stopped)

    async def _member(self, link: PrivateLink) -> Member | None:
        """A preview sends hundreds of requests at once, and they share one lookup."""
        lookup = self._lookups.get(link.digest)
        if not lookup:
            lookup = self._lookups[link.digest] = asyncio.create_task(self._look_up(link))
        await asyncio.shield(lookup)
        if link.digest not in self._members:
            self._lookups.pop(link.digest, None)
            raise ChatUnavailableError(f"{self._chat.platform} can't say who this is")
        return self._members[link.digest]

    async def _look_up(self, link: PrivateLink) -> None:
        """In an outage, what the platform said last still holds."""
        with suppress(ChatError, ChatUnavailableError, StoreError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                await Audiences(self._logs.database, self._channels).load(link.channel)
                member = await self._chat.member(link.channel, link.person.id)
                self._members[link.digest] = member if member and await self._is_in_channel(link) else None

    async def _is_in_channel(self, link: PrivateLink) -> bool:
        audience = self._channels.audiences.get(link.channel)
        if not audience or not audience.is_private or audience.person:  # The last is someone's direct messages.
            return True
        with suppress(ChatError):  # On Slack, this takes scopes that are optional.
            async with self._open_rooms(self._chat.platform) as rooms:
                return await rooms.may_read(Place(link.channel), link.person.id)
        return True


def _visible_thread(db: Transaction, link: PrivateLink, thread_id: str) -> Thread | None:
    thread = db.threads.by_id(thread_id)
    viewer = Thread(link.thread_id, link.channel, ref="")
    if not thread or thread.channel != link.channel or is_hidden(db, thread, viewer):
        return None
    return thread

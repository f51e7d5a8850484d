"""Reads the chat around a thread, and no more of it than the people in the thread may read themselves."""

import re
from dataclasses import dataclass

from core.errors import ChatError
from core.events import Message
from core.ports.rooms import OpenRooms, Place, Rooms, Said
from core.thread.state import ThreadState
from core.values import ThreadKind

_LINK = re.compile(r"https?://[^\s<>()`\"']+|(?<!\w)#[\w.-]+")


@dataclass(frozen=True)
class Surroundings:
    state: ThreadState
    open_rooms: OpenRooms

    async def read(self, link: str) -> list[Said]:
        """With no link, this reads the thread's own channel. Raises `ChatError` or `ChatUnavailableError`."""
        here = self.state.thread
        if here.kind is not ThreadKind.CHAT:
            raise ChatError("there is no chat here")
        async with self.open_rooms(here.platform) as rooms:
            place = await rooms.find(link, here) if link else Place(here.channel)
            if not place:
                raise ChatError("that is no link to a message or a channel of this chat")
            is_open_to_all_here = place.channel == here.channel and not place.is_private_thread
            if not is_open_to_all_here and (place.channel, place.thread) != (here.channel, here.ref):
                await self._check_permission(rooms, place, link)
            return await rooms.read(place)

    async def _check_permission(self, rooms: Rooms, place: Place, link: str) -> None:
        """Only people's own words count. A link in a quote or an output may have been planted."""
        messages = [event for event in self.state.events if isinstance(event, Message)]
        written = [message for message in messages if message.asker and not message.inherits]
        linkers = {message.author.id for message in written if link in _links_in(message.text)}
        if not linkers:
            raise ChatError("nobody in this thread has given that very link, and it leads out of this channel")
        for user in linkers:
            if await rooms.may_read(place, user):
                return
        raise ChatError("whoever linked it may not read it themselves")


def _links_in(text: str) -> set[str]:
    """A link to one message opens no other. Without its query it leads to the same one."""
    links = {link.rstrip(".,;:!?*_") for link in _LINK.findall(text)}
    return links | {link.partition("?")[0] for link in links}

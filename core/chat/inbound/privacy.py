"""Notes who can see the place that a message came from, and tells people there what follows from that."""

from core.chat.inbound.access import Access
from core.chat.inbound.incoming import Incoming
from core.ports.chat import Member
from core.settings.channels import Audience, Channels
from core.store.audiences import Audiences

_PRIVATE_THREAD = (
    "This thread is private, so its tasks show in no other. But the files, the terminal and the notes are the "
    "channel's, and everyone there can read them."
)
_PLAIN_SANDBOX = (
    "This conversation is private, so it has a plain sandbox of its own, without the team's hosts, variables or "
    'set-up script. To have those here, list its people in `users` in shellhand.toml, or add [channels."{channel}"].'
)


class Privacy:
    def __init__(self, audiences: Audiences, access: Access, channels: Channels) -> None:
        self._audiences, self._access, self._channels = audiences, access, channels

    async def take_in(self, incoming: Incoming, sender: Member) -> None:
        """Before the message is stored, since that may start a task at once."""
        person = {sender.person.id, *sender.standing.roles} if incoming.seen_by == "its sender" else ()
        audience = Audience(incoming.seen_by != "the team", frozenset(person)) if incoming.seen_by else None
        await self._audiences.note(incoming.channel, audience)
        if incoming.in_private_thread:
            await self._access.tell_once(incoming, f"private/{incoming.thread}", _PRIVATE_THREAD)
        if audience and self._channels.withholds_from(incoming.channel):
            await self._access.tell_once(incoming, "plain", _PLAIN_SANDBOX.format(channel=incoming.channel))

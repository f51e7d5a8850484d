"""Notes who can see the place that a message came from, and tells people there what follows from that."""

from core.chat.inbound.access import Access
from core.chat.inbound.incoming import Incoming
from core.ports.chat import Member
from core.settings.channels import Audience, Channels
from core.store.database import Database
from core.thread.privacy import Audiences

_PRIVATE_THREAD = (
    "This thread is private, so its tasks show in no other. But the files, the terminal and the notes are the "
    "channel's, and everyone there can read them."
)
_PLAIN_SANDBOX = (
    "This conversation is private, so it has a plain sandbox of its own, without the team's hosts, variables or "
    'set-up script. To have those here, list its people in `users` in shellhand.toml, or add [channels."{channel}"].'
)


class Privacy:
    def __init__(self, database: Database, access: Access, channels: Channels) -> None:
        self._audiences = Audiences(database, channels)
        self._access = access
        self._channels = channels

    async def note_audience(self, message: Incoming, sender: Member) -> None:
        """This must come before the message is stored, since that may start a task at once."""
        audience = _audience_of(message, sender)
        await self._audiences.save(message.channel, audience)
        if message.in_private_thread:
            await self._access.tell_once(message, f"private/{message.thread}", _PRIVATE_THREAD)
        if audience and self._channels.withholds_from(message.channel):
            await self._access.tell_once(message, "plain", _PLAIN_SANDBOX.format(channel=message.channel))


def _audience_of(message: Incoming, sender: Member) -> Audience | None:
    match message.seen_by:
        case "the team":
            return Audience(is_private=False)
        case "a few":
            return Audience(is_private=True)
        case "its sender":
            return Audience(is_private=True, person=frozenset({sender.person.id, *sender.membership.roles}))
    return None

"""Who may do what in a channel. A member who may not is told so once. Guests and outsiders are only ignored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from core.chat.inbound.incoming import Envelope
from core.chat.inbound.intake import Intake
from core.events import Message, Notice
from core.ports.chat import Chat, Member
from core.ports.dispatcher import Dispatcher
from core.settings.channels import Channels
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.values import Person

AllowList = tuple[str, ...] | None


class Access:
    def __init__(self, chat: Chat, logs: ThreadLogs, dispatcher: Dispatcher, channels: Channels) -> None:
        self._chat = chat
        self._database = logs.database
        self._intake = Intake(logs)
        self._dispatcher = dispatcher
        self._channels = channels
        self._how_to_join = f"Ask {chat.whom_to_ask} to list you in `users` in shellhand.toml."

    async def user(self, envelope: Envelope, user: str) -> Member | None:
        allowed = self._channels[envelope.channel].users
        return await self._check(envelope, user, [allowed], "use shellhand", self._how_to_join)

    async def approver(self, envelope: Envelope, user: str) -> Member | None:
        allowed = self._channels[envelope.channel].who_approves
        return await self._check(envelope, user, [allowed], "approve or deny actions", "The card says who may.")

    async def stopper(self, envelope: Envelope, user: str) -> Person | None:
        # Whoever has given the bot work can stop it, even while the platform can't say who they are.
        if asker := await self._database.run(partial(_find_asker, channel=envelope.channel, user=user)):
            return asker
        settings = self._channels[envelope.channel]
        lists = [settings.users, settings.who_approves]
        member = await self._check(envelope, user, lists, "use shellhand", self._how_to_join)
        return member.person if member else None

    async def tell_once(self, envelope: Envelope, subject: str, text: str) -> None:
        """Posts the text in the envelope's thread, unless the channel has been told of that subject before."""
        once = replace(envelope, ref=f"told/{subject}")
        if thread := await self._intake.accept(once, Notice(text=text)):
            self._dispatcher.wake(thread)

    async def _check(
        self, envelope: Envelope, user: str, lists: Sequence[AllowList], right: str, fix: str
    ) -> Member | None:
        member = await self._chat.member(envelope.channel, user)
        if not member:
            return None
        if any(member.membership.is_among(allowed, member.person) for allowed in lists):
            return member
        refusal = f"Sorry, {member.person.name}: you are not allowed to {right} in this channel."
        await self.tell_once(envelope, f"{user}/{right}", f"{refusal} {fix}")
        return None


def _find_asker(db: Transaction, channel: str, user: str) -> Person | None:
    """Returns the user, if they have written in one of the channel's busy threads."""
    busy_ids = [thread.id for thread in db.threads.busy(channel)]
    for event in db.events.of_types(busy_ids, ["message"]):
        if isinstance(event, Message) and event.author.id == user:
            return event.author
    return None

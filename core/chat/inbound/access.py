"""Who may do what in a channel. A member who may not is told so once; guests and outsiders are only ignored."""

from collections.abc import Sequence
from dataclasses import replace

from core.events import Notice
from core.ports.chat import Chat, Member
from core.ports.dispatcher import Dispatcher
from core.settings.channels import Channels
from core.store.arrivals import Arrival, Arrivals
from core.values import Person

Allowed = tuple[str, ...] | None


class Access:
    def __init__(self, chat: Chat, arrivals: Arrivals, dispatcher: Dispatcher, channels: Channels) -> None:
        self._chat, self._arrivals, self._dispatcher, self._channels = chat, arrivals, dispatcher, channels
        self._how_to_join = f"Ask {chat.whom_to_ask} to list you in `users` in shellhand.toml."

    async def user(self, arrival: Arrival, user: str) -> Member | None:
        return await self._check(
            arrival, user, [self._channels[arrival.channel].users], "use shellhand", self._how_to_join
        )

    async def approver(self, arrival: Arrival, user: str) -> Member | None:
        allowed = self._channels[arrival.channel].who_approves
        return await self._check(arrival, user, [allowed], "approve or deny actions", "The card says who may.")

    async def stopper(self, arrival: Arrival, user: str) -> Person | None:
        # Whoever has given the bot work can stop it, even while the platform can't say who they are.
        if asker := await self._arrivals.asker(arrival.channel, user):
            return asker
        settings = self._channels[arrival.channel]
        lists = [settings.users, settings.who_approves]
        member = await self._check(arrival, user, lists, "use shellhand", self._how_to_join)
        return member.person if member else None

    async def tell_once(self, arrival: Arrival, subject: str, text: str) -> None:
        """In the arrival's thread, unless the channel has been told of that subject before."""
        if thread := await self._arrivals.accept(replace(arrival, ref=f"told/{subject}"), Notice(text=text)):
            self._dispatcher.wake(thread)

    async def _check(
        self, arrival: Arrival, user: str, lists: Sequence[Allowed], right: str, fix: str
    ) -> Member | None:
        if not (member := await self._chat.member(arrival.channel, user)):
            return None
        if any(member.standing.is_among(allowed, member.person) for allowed in lists):
            return member
        refusal = f"Sorry, {member.person.name}: you are not allowed to {right} in this channel."
        await self.tell_once(arrival, f"{user}/{right}", f"{refusal} {fix}")
        return None

"""Who may do what in a channel. A member who may not is told so once; guests and outsiders are only ignored."""

from core.channels import Channels
from core.events import Notice, Person
from core.ports import Chat, Dispatcher
from core.store.arrivals import Arrival, Arrivals


class Access:
    def __init__(self, chat: Chat, arrivals: Arrivals, dispatcher: Dispatcher, channels: Channels) -> None:
        self._chat, self._arrivals, self._dispatcher, self._channels = chat, arrivals, dispatcher, channels

    async def user(self, arrival: Arrival, user: str) -> Person | None:
        allowed = self._channels[arrival.channel].users
        return await self._check(arrival, user, allowed, "use shellhand")

    async def approver(self, arrival: Arrival, user: str) -> Person | None:
        allowed = self._channels[arrival.channel].who_approves
        return await self._check(arrival, user, allowed, "approve or deny actions")

    async def stopper(self, arrival: Arrival, user: str) -> Person | None:
        # Whoever has given the bot work can stop it, even while the platform can't say who they are.
        if asker := await self._arrivals.asker(arrival.channel, user):
            return asker
        settings = self._channels[arrival.channel]
        allowed = settings.users and (*settings.users, *(settings.approvers or ()))
        return await self._check(arrival, user, allowed, "use shellhand")

    async def _check(self, arrival: Arrival, user: str, allowed: tuple[str, ...] | None, right: str) -> Person | None:
        if not (member := await self._chat.member(arrival.channel, user)):
            return None
        if allowed is None or {user, *member.roles} & set(allowed):
            return member.person
        once = Arrival(arrival.channel, arrival.thread, f"told/{user}/{right}", arrival.sent_at)
        notice = Notice(text=f"Sorry, {member.person.name}: you are not allowed to {right} in this channel.")
        if thread := await self._arrivals.accept(once, notice):
            self._dispatcher.wake(thread)
        return None

"""Reads what others than the bot have written in a thread, and the message that it grew from, whoever wrote that."""

from contextlib import suppress

import discord

from bots.discord.api import reading_errors
from bots.discord.parts import merged, title_of
from bots.discord.places import Places
from bots.discord.quotes import Quoter
from core.text.cutting import clip
from core.values import Quote

_MAX_READ = 500  # Most of these may be the bot's own steps.
_MAX_KEPT = 100
_EXCERPT_LENGTH = 200


class EarlierMessages:
    def __init__(self, quoter: Quoter, places: Places) -> None:
        self._quoter = quoter
        self._places = places

    async def read(self, channel: int, place: int, before: int) -> list[Quote]:
        with reading_errors():
            messages = await self._latest(channel, place, before)
            if place != channel and place not in messages:
                messages |= await self._first(channel, place)
        quotes = [await self._quote(message, place) for _, message in sorted(messages.items())]
        thread = await self._places.thread(place) if place != channel else None
        if thread and self._has_telling_title(thread, messages.get(place)):
            quotes = _with_title(quotes, thread)
        return [quote for quote in quotes if quote.text or quote.files]

    async def _latest(self, channel: int, place: int, before: int) -> dict[int, discord.Message]:
        messages = {}
        async for message in self._places.messageable(channel, place).history(
            limit=_MAX_READ, before=discord.Object(before)
        ):
            if message.type is discord.MessageType.thread_starter_message:  # It only points at the first message.
                if message.reference and isinstance(message.reference.resolved, discord.Message):
                    messages[place] = message.reference.resolved
            elif message.author.id != self._quoter.bot:
                messages[message.id] = message
            if len(messages) == _MAX_KEPT:
                break
        return messages

    async def _first(self, channel: int, thread: int) -> dict[int, discord.Message]:
        """A thread's first message is in the channel above it, except in a forum. It may have none."""
        holder = thread if self._places.is_forum(channel) else channel
        with suppress(discord.NotFound):
            return {thread: await self._places.messageable(channel, holder).fetch_message(thread)}
        return {}

    async def _quote(self, message: discord.Message, place: int) -> Quote:
        quote = await self._quoter.whole(message)
        if target := await self._quoter.target(message):
            replied_to = await self._quoter.replied_to(target)
            if message.id != place:  # Then that message is in this thread too, and is quoted by itself.
                replied_to = Quote(author=replied_to.author, text=clip(replied_to.text, _EXCERPT_LENGTH))
            quote = merged(quote, [replied_to])
        return quote.model_copy(update={"ref": str(message.id)})

    def _has_telling_title(self, thread: discord.Thread, first: discord.Message | None) -> bool:
        """Unless someone names it, a thread takes its name from its first message."""
        if self._places.is_forum(thread.parent_id):
            return True
        return thread.owner_id != self._quoter.bot and not (first and first.content.startswith(thread.name))


def _with_title(quotes: list[Quote], thread: discord.Thread) -> list[Quote]:
    """The title goes with the first message, or stands in for it."""
    ref = str(thread.id)
    if quotes and quotes[0].ref == ref:
        return [merged(quotes[0], [title_of(thread)]), *quotes[1:]]
    return [title_of(thread).model_copy(update={"ref": ref}), *quotes]

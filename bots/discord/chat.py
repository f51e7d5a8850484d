"""Implements the core's `Chat` for Discord.

A thread's ref is the id of the channel that its messages go to. In a real thread, that is also the id of the message
that starts the thread. Where there are no threads, as in a direct message, the ref is the channel's own id.
"""

import asyncio
import hashlib
import io
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

import discord

from bots.discord import render
from bots.discord.api import REFUSES_DIRECT_MESSAGES, UNKNOWN_CHANNEL, DiscordRefusedError, discord_errors
from bots.discord.earlier import EarlierMessages
from bots.discord.emoji import OFFERED, emoji_on
from bots.discord.people import People
from bots.discord.places import Places, channel_id
from bots.discord.threads import Threads
from core.errors import ChatError
from core.ports.chat import Emoji, Meaning, Member
from core.ports.posts import Answer, Card, File, Note, Post, PrivateNote, Progress
from core.values import Quote, Thread

_REACTIONS: dict[Progress, str] = {"working": "👀", "done": "✅", "failed": "❌", "stopped": "⏹️"}
_CLOCK_SKEW = timedelta(seconds=30)


class DiscordChat:
    platform = "discord"
    shows_pictures = True
    whom_to_ask = "the server's owner, or whoever runs the bot,"
    where_private_notes_go = "in a direct message"
    lay_out = staticmethod(render.lay_out)
    shows_exactly = staticmethod(render.shows_exactly)

    def __init__(
        self, client: discord.Client, people: People, places: Places, threads: Threads, earlier: EarlierMessages
    ) -> None:
        self._client = client
        self._people = people
        self._places = places
        self._threads = threads
        self._earlier = earlier
        self._edits: WeakValueDictionary[str, asyncio.Task[None]] = WeakValueDictionary()

    async def member(self, channel: str, user: str) -> Member | None:
        return await self._people.member(channel_id(channel), int(user))

    async def earlier_messages(self, channel: str, thread: str, before: str) -> list[Quote]:
        return await self._earlier.read(channel_id(channel), int(thread), int(before))

    async def post(self, thread: Thread, post: Post, key: str) -> str:
        if thread.is_unposted and isinstance(post, Note):
            if forum := self._places.forum(channel_id(thread.channel)):
                return await self._begin_in_forum(forum, post)
            ref = await self._send(_whole_channel(thread), post, key)
            self._threads.expect(ref, post.text)
            return ref
        if self._threads.is_expected(thread.ref):
            await self._threads.open(thread)
        try:
            return await self._send(thread, post, key)
        except DiscordRefusedError as error:
            if error.code != UNKNOWN_CHANNEL or not self._threads.may_open(thread):
                raise
        await self._threads.open(thread)  # The bot was restarted before it had opened the thread.
        return await self._send(thread, post, key)

    async def find_post(self, thread: Thread, post: Post, key: str, since: datetime) -> str | None:
        """Discord forgets a nonce within minutes. Posts go one at a time, so a lost post is the bot's last message."""
        if thread.is_unposted:
            return await self._find_beginning(thread, post, since)
        with discord_errors("read_message_history"), suppress(discord.NotFound):
            async for message in self._messageable(thread.ref).history(limit=50):
                if message.author.id == self._bot.id and message.type == discord.MessageType.default:
                    return str(message.id) if message.created_at > since - _CLOCK_SKEW else None
        return None

    async def send_privately(self, thread: Thread, note: PrivateNote) -> None:
        channel = self._client.get_channel(channel_id(thread.channel))
        where = f" in {channel.mention}" if isinstance(channel, discord.abc.GuildChannel) else ""
        text = f"{note.label}{where}: <{note.url}>\n-# {note.terms}"
        try:
            with discord_errors("send_messages"):
                direct = await self._client.create_dm(discord.Object(note.user))
                await direct.send(text, suppress_embeds=True)
        except DiscordRefusedError as error:
            if error.code not in REFUSES_DIRECT_MESSAGES:
                raise
            raise ChatError("Allow direct messages in this server's Privacy Settings, and ask again") from error

    async def edit(self, thread: Thread, ref: str, post: Post) -> None:
        message = self._message(thread.channel, thread.ref, ref)
        earlier = self._edits.get(ref)

        async def edit() -> None:
            if earlier:  # The caller gave up on an earlier edit, which may still arrive.
                await asyncio.wait([earlier])
            with discord_errors("send_messages_in_threads"):
                content = render.render(post, self._people.mention)
                await message.edit(content=content, allowed_mentions=discord.AllowedMentions.none())

        request = _start_detached(edit())
        self._edits[ref] = request
        await asyncio.shield(request)

    async def show_progress(self, thread: Thread, ref: str, progress: Progress) -> None:
        message = self._message(thread.channel, thread.ref, ref)

        async def react() -> None:
            with discord_errors("add_reactions"):
                await message.add_reaction(_REACTIONS[progress])
                if progress != "working":
                    await message.remove_reaction(_REACTIONS["working"], self._bot)

        await asyncio.shield(_start_detached(react()))

    async def offer_choices(self, thread: Thread, ref: str, choices: Sequence[Meaning]) -> None:
        message = self._message(thread.channel, thread.ref, ref)
        with discord_errors("add_reactions"):
            for choice in choices:
                await message.add_reaction(OFFERED[choice])

    async def emoji_on(self, thread: Thread, ref: str) -> list[Emoji]:
        with discord_errors("read_message_history"):
            card = await self._message(thread.channel, thread.ref, ref).fetch()
            return await emoji_on(card, OFFERED)

    @property
    def _bot(self) -> discord.ClientUser:
        assert self._client.user
        return self._client.user

    async def _begin_in_forum(self, forum: discord.ForumChannel, note: Note) -> str:
        """A forum takes no message without a thread."""
        with discord_errors("send_messages"):
            opened = await forum.create_thread(
                name=self._threads.name_for(note.text),
                content=render.render(note, self._people.mention),
                suppress_embeds=True,
                allowed_mentions=self._people.allowed_mentions(note.notifies),
            )
        return str(opened.thread.id)

    async def _find_beginning(self, thread: Thread, post: Post, since: datetime) -> str | None:
        if forum := self._places.forum(channel_id(thread.channel)):
            own = [each.id for each in forum.threads if each.owner_id == self._bot.id]
            return str(max(own)) if own and discord.utils.snowflake_time(max(own)) > since - _CLOCK_SKEW else None
        content = render.render(post, self._people.mention)
        with discord_errors("read_message_history"):
            history = self._messageable(channel_id(thread.channel)).history(
                after=since - _CLOCK_SKEW, oldest_first=False
            )
            async for message in history:
                if message.author.id == self._bot.id and message.content == content.strip():
                    return str(message.id)
        return None

    async def _send(self, thread: Thread, post: Post, key: str) -> str:
        place = self._messageable(channel_id(thread.channel) if self._threads.is_forbidden(thread.ref) else thread.ref)
        files = [_attachment(post)] if isinstance(post, File) else []
        notified = post.notifies if isinstance(post, Answer | Note | Card) else ()
        with discord_errors("attach_files" if files else "send_messages_in_threads"):
            sent = await place.send(
                render.render(post, self._people.mention) or None,
                files=files,
                nonce=hashlib.sha256(key.encode()).hexdigest()[:25],  # Each try has the same nonce, so it posts once.
                suppress_embeds=True,
                allowed_mentions=self._people.allowed_mentions(notified),
            )
        return str(sent.id)

    def _message(self, channel: str, thread: str, ref: str) -> discord.PartialMessage:
        """A thread's first message is in the channel above it, except in a forum."""
        is_first = ref == thread and not self._places.is_forum(channel_id(channel))
        is_above = is_first or self._threads.is_forbidden(thread)
        return self._messageable(channel_id(channel) if is_above else thread).get_partial_message(int(ref))

    def _messageable(self, channel: str | int) -> discord.PartialMessageable:
        """An archived thread is not in the library's cache."""
        return self._client.get_partial_messageable(int(channel))


def _whole_channel(thread: Thread) -> Thread:
    return replace(thread, ref=str(channel_id(thread.channel)))


def _start_detached(request: Coroutine[None, None, None]) -> asyncio.Task[None]:
    """Runs a request apart from its caller. If cancelled during a global rate limit, discord.py never sends again."""
    task = asyncio.create_task(request)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())  # The caller may be gone by then.
    return task


def _attachment(file: File) -> discord.File:
    return discord.File(io.BytesIO(file.data) if isinstance(file.data, bytes) else file.data, file.name)

"""Implements the core's `Chat` for Slack."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bots.slack.api import SlackRefusedError, slack_errors
from bots.slack.conversations import channel_id, microseconds, outside_threads, replies
from bots.slack.credentials import Identity
from bots.slack.people import People
from bots.slack.reactions import NAMES, emoji_in
from bots.slack.reading.reader import Reader
from bots.slack.render import is_whole_in, lay_out, render, render_private, shows_exactly
from bots.slack.text import fit_for_edit
from bots.slack.upload import upload
from core.ports.chat import Emoji, Meaning, Member
from core.ports.posts import Card, Code, File, Post, PrivateNote, Progress
from core.values import Quote, Thread

_REACTIONS: dict[Progress, str] = {
    "working": "eyes",
    "done": "white_check_mark",
    "failed": "x",
    "stopped": "black_square_for_stop",
}
_CLOCK_SKEW = timedelta(minutes=1)
_BAD_BLOCKS_CODES = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long")


class SlackChat:
    platform = "slack"
    shows_pictures = True
    whom_to_ask = "whoever runs the bot"
    where_private_notes_go = "in a message here that only you can see"
    lay_out = staticmethod(lay_out)
    shows_exactly = staticmethod(shows_exactly)

    def __init__(self, client: AsyncWebClient, identity: Identity, people: People, reader: Reader) -> None:
        self._client = client
        self._identity = identity
        self._people = people
        self._reader = reader

    async def member(self, channel: str, user: str) -> Member | None:
        profile = await self._people.profile(user)
        return Member(profile.person, timezone=profile.timezone) if profile.is_member else None

    async def earlier_messages(self, channel: str, thread: str, before: str) -> list[Quote]:
        messages = await replies(self._client, channel, thread)
        return await self._reader.as_quotes(
            [each for each in messages if microseconds(each["ts"]) < microseconds(before)]
        )

    async def post(self, thread: Thread, post: Post, key: str) -> str:
        if isinstance(post, File):
            return await upload(self._client, thread, post)
        # A link that Slack fetched for a preview could carry data out with no click.
        send = partial(self._client.chat_postMessage, unfurl_links=False, unfurl_media=False)
        response = await _send(partial(send, thread_ts=None if thread.is_unposted else thread.ref), thread, post, key)
        return str(response["ts"])

    async def find_post(self, thread: Thread, post: Post, key: str, since: datetime) -> str | None:
        if thread.is_unposted:
            messages = await outside_threads(self._client, thread.channel, since - _CLOCK_SKEW)
        else:
            messages = await replies(self._client, thread.channel, thread.ref)
        for message in reversed(messages):
            if any(block.get("block_id") == key for block in message.get("blocks") or ()):
                return str(message["ts"])
            if isinstance(post, File) and message.get("user") == self._identity.user:
                for file in message.get("files") or ():
                    if file.get("size") == post.size:
                        return str(file["id"])
        return None

    async def send_privately(self, thread: Thread, note: PrivateNote) -> None:
        """Slack shows such a message in a thread only if that thread exists already."""
        text, blocks = render_private(note)
        with slack_errors():
            await self._client.chat_postEphemeral(
                channel=channel_id(thread.channel),
                user=note.user,
                thread_ts=thread.ref if note.in_thread else None,
                text=text,
                blocks=blocks,
            )

    async def edit(self, thread: Thread, ref: str, post: Post) -> None:
        await _send(partial(self._client.chat_update, ts=ref), thread, post, key=None)

    async def show_progress(self, thread: Thread, ref: str, progress: Progress) -> None:
        channel = channel_id(thread.channel)
        with slack_errors("already_reacted"):
            await self._client.reactions_add(channel=channel, timestamp=ref, name=_REACTIONS[progress])
        if progress != "working":
            with slack_errors("no_reaction"):
                await self._client.reactions_remove(channel=channel, timestamp=ref, name=_REACTIONS["working"])

    async def offer_choices(self, thread: Thread, ref: str, choices: Sequence[Meaning]) -> None:
        for name in (NAMES[choice] for choice in choices):
            with slack_errors("already_reacted"):
                await self._client.reactions_add(channel=channel_id(thread.channel), timestamp=ref, name=name)

    async def emoji_on(self, thread: Thread, ref: str) -> list[Emoji]:
        with slack_errors():
            answer = await self._client.reactions_get(channel=channel_id(thread.channel), timestamp=ref, full=True)
        return emoji_in(answer["message"])


async def _send(
    method: Callable[..., Awaitable[AsyncSlackResponse]], thread: Thread, post: Post, key: str | None
) -> AsyncSlackResponse:
    """A new post has a key, by which it can be found again. An edit has none."""
    assert not isinstance(post, File)
    text, blocks = render(post)
    if key:
        blocks[0]["block_id"] = key
    else:
        text = fit_for_edit(text)
    send = partial(method, channel=channel_id(thread.channel), text=text, parse="none")
    try:
        with slack_errors():
            return await send(blocks=blocks)
    except SlackRefusedError as error:
        if error.code not in _BAD_BLOCKS_CODES:
            raise
        # The plain text may be cut short, and nobody must approve what they have not seen.
        if isinstance(post, Card | Code) and not is_whole_in(text, post):
            raise
    with slack_errors():  # A plain message is better than a lost message.
        return await send(blocks=[], mrkdwn=False)

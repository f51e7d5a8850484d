"""Puts into words all that a message shows, with names in place of ids."""

import re
from contextlib import suppress

import discord

from bots.discord import tokens
from bots.discord.api import reading_errors
from bots.discord.files import with_source
from bots.discord.parts import files_of, merged, parts_of
from bots.discord.people import People
from core.chat.inbound.commands import command_in
from core.errors import ChatError
from core.values import Attachment, Quote

_MAX_LOOKUPS = 10  # Each name that a message does not bring along costs a request.
_REPLYING_TYPES = (
    discord.MessageType.reply,
    discord.MessageType.context_menu_command,
    discord.MessageType.thread_starter_message,
)

# This is a message that another points at, or else why it can't be had.
Target = discord.Message | str


class Quoter:
    def __init__(self, client: discord.Client, people: People) -> None:
        assert client.user
        self._client = client
        self._people = people
        self.bot = client.user.id

    async def text(self, message: discord.Message) -> str:
        """Returns what the person typed, without the mention that calls the bot."""
        mention = own_mention(message, self.bot)
        written = message.system_content if message.is_system() else message.content
        text = re.sub(rf"^\s*{mention}[:,]?|{mention}\s*$", "", written).strip()
        if command_in(text):  # A stop must wait for no request.
            return tokens.decode_command(text, self._known_names(message, text))
        return await self._decode(message, text)

    async def parts(self, message: discord.Message) -> list[Quote]:
        """Returns a quote for each embed, forward, poll and the like."""
        return [
            Quote(author=part.author, text=await self._decode(message, part.text), files=_traced(message, part.files))
            for part in parts_of(message)
        ]

    async def whole(self, message: discord.Message) -> Quote:
        quote = Quote(author=self.author(message), text=await self.text(message), files=attachments(message))
        return merged(quote, await self.parts(message))

    async def replied_to(self, target: Target) -> Quote:
        if isinstance(target, str):
            return Quote(author="The message replied to", text=target)
        quote = await self.whole(target)
        return quote.model_copy(update={"author": f"{quote.author}, in the message replied to"})

    def author(self, message: discord.Message) -> str:
        # Only a live message says what its author is called in the server.
        name = self._people.nickname(message.guild, message.author.id) or message.author.display_name
        if message.author.id == self.bot:
            return f"{name} (you)"
        # Only this field has the command's name, and its public property warns that Discord may drop it.
        if command := message._interaction:
            return f"{name} (a bot, answering /{command.name} from {command.user.display_name})"
        if message.interaction_metadata:
            return f"{name} (a bot, answering {message.interaction_metadata.user.display_name})"
        return f"{name} (a bot)" if is_from_a_bot(message) else name

    async def target(self, message: discord.Message) -> Target | None:
        """Returns None unless the message is a reply. Discord does not always send the other message along."""
        reference = message.reference
        if message.type not in _REPLYING_TYPES or not reference or not reference.message_id:
            return None
        if isinstance(reference.resolved, discord.Message):
            return reference.resolved
        if not reference.resolved:
            place = self._client.get_partial_messageable(reference.channel_id, guild_id=reference.guild_id)
            try:
                with reading_errors(), suppress(discord.NotFound):
                    return await place.fetch_message(reference.message_id)
            except ChatError as error:
                return f"(It could not be read: {error}.)"
        return "(It has been deleted.)"

    async def _decode(self, message: discord.Message, text: str) -> str:
        """Discord lists the people that a message's own text mentions, but not those in its embeds."""
        names = self._known_names(message, text)
        strangers = [user for user, sigil in tokens.mentioned(text).items() if sigil == "@" and user not in names]
        for user in strangers[:_MAX_LOOKUPS]:
            if name := await self._people.name(message.guild, user):
                names[user] = name
        return tokens.decode(text, names)

    def _known_names(self, message: discord.Message, text: str) -> dict[int, str]:
        names = {user.id: user.display_name for user in message.mentions}
        if guild := message.guild:
            for number in tokens.mentioned(text):
                if found := guild.get_role(number) or guild.get_channel_or_thread(number):
                    names[number] = found.name.removeprefix("@")
        return names


def attachments(message: discord.Message) -> tuple[Attachment, ...]:
    return _traced(message, files_of(message))


def is_from_a_bot(message: discord.Message) -> bool:
    return message.author.bot or message.webhook_id is not None


def own_mention(message: discord.Message, bot: int) -> str:
    """Returns a pattern for a mention of the bot or its role. Autocomplete often picks the role, by the same name."""
    role = message.guild and message.guild.self_role
    return rf"<@(?:!?{bot}|&{role.id})>" if role else rf"<@!?{bot}>"


def _traced(message: discord.Message, files: tuple[Attachment, ...]) -> tuple[Attachment, ...]:
    return tuple(with_source(file, message.channel.id, message.id) for file in files)

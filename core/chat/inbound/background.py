"""What people can see in a thread although it was not said to the bot. It comes with their next request."""

from collections.abc import Collection, Sequence

import structlog

from core.chat.inbound.commands import command_in
from core.chat.inbound.incoming import Incoming
from core.errors import ChatError
from core.ports.chat import Chat
from core.values import Attachment, Quote

logger = structlog.get_logger()

_MAX_MESSAGES = 40
_MAX_FILES = 20


async def earlier_messages(chat: Chat, message: Incoming, only: dict[str, bool] | None = None) -> list[Quote]:
    """Reads the thread up to the message. `only` has the refs that are wanted, each with whether it was edited."""
    try:
        quotes = await chat.earlier_messages(message.channel, message.thread, before=message.ref)
    except ChatError as error:
        logger.warning("thread not read", channel=message.channel, cause=str(error))
        return [Quote(author="shellhand", text=f"The earlier messages could not be read: {error}")]
    if only is not None:
        quotes = [_as_edited(quote) if only[quote.ref] else quote for quote in quotes if quote.ref in only]
    quotes = [quote for quote in quotes if not command_in(quote.text)]
    extra = len(quotes) - _MAX_MESSAGES
    if extra > 0:  # The first message says what the thread is about, so it stays.
        quotes[1 : 1 + extra] = [Quote(author="shellhand", text=f"({extra} messages left out)")]
    return quotes


def with_files_to_fetch(quotes: Sequence[Quote], fetched: Collection[Attachment]) -> list[Quote]:
    """Leaves the quotes only the files that are worth fetching, and names the others in their text.

    No file is fetched twice. Past the limit, those of the first quote and of the latest ones are kept.
    """
    seen = {_identity(file) for file in fetched}
    room = _MAX_FILES
    result = list(quotes)
    for index in sorted(range(len(quotes)), key=lambda index: (index > 0, -index)):
        quote = quotes[index]
        kept = []
        text = quote.text
        for file in quote.files:
            if _identity(file) in seen:
                text += f" [attached: {file.name}]"
            elif room == 0:
                text += f" [attached, but not saved, as there were over {_MAX_FILES} files: {file.name}]"
            else:
                kept.append(file)
                seen.add(_identity(file))
                room -= 1
        result[index] = quote.model_copy(update={"text": text, "files": tuple(kept)})
    return result


def _identity(file: Attachment) -> str | Attachment:
    return file.id or file


def _as_edited(quote: Quote) -> Quote:
    return quote.model_copy(update={"author": f"{quote.author}, in a message that has since changed"})

"""A platform adds a link's preview just after the message. A request waits a moment, since it may be about that."""

import asyncio
import re
from dataclasses import replace

from cachetools import TTLCache

from core.chat.inbound.incoming import Incoming
from core.values import Quote

_WAIT_SECONDS = 1.5  # Slack wants the message acknowledged in three.
_KEEP_SECONDS = 10
_MAX_KEPT = 1000
_CODE = re.compile(r"`[^`]*`")  # A link in there gets no preview.

_Preview = asyncio.Future[tuple[Quote, ...]]


class Previews:
    def __init__(self) -> None:
        self._expected: TTLCache[tuple[str, str], _Preview] = TTLCache(_MAX_KEPT, _KEEP_SECONDS)

    def expect(self, message: Incoming) -> None:
        """A platform calls this for each live message. One that is read back has its preview already."""
        if _may_get_a_preview(message) and not self.is_expected(message.channel, message.ref):
            self._expected[message.channel, message.ref] = asyncio.Future()
            asyncio.get_running_loop().call_later(_WAIT_SECONDS, self.give_up, message.channel, message.ref)

    def is_expected(self, channel: str, ref: str) -> bool:
        """This stays true for a while after the wait, until the message is sure to be stored."""
        return (channel, ref) in self._expected

    def offer(self, changed: Incoming) -> bool:
        """Says whether the changed message has a preview, and has come in time."""
        return bool(changed.quotes) and self._end_wait(changed.channel, changed.ref, changed.quotes)

    def give_up(self, channel: str, ref: str) -> None:
        self._end_wait(channel, ref, ())

    async def added_to(self, message: Incoming) -> Incoming:
        preview = self._expected.get((message.channel, message.ref))
        if preview is None or message.quotes:
            return message
        return replace(message, quotes=await asyncio.shield(preview))

    def _end_wait(self, channel: str, ref: str, quotes: tuple[Quote, ...]) -> bool:
        preview = self._expected.get((channel, ref))
        if preview is None or preview.done():
            return False
        preview.set_result(quotes)
        return True


def _may_get_a_preview(message: Incoming) -> bool:
    may_be_a_request = message.to == "bot" or (message.to is None and message.in_thread)
    return may_be_a_request and not message.quotes and "https://" in _CODE.sub("", message.text)

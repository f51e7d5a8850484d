"""Opens the thread that a question is answered in. That waits for the first post, so a refused message gets none."""

from typing import Literal

import discord
import structlog
from cachetools import LRUCache

from bots.discord.api import THREAD_EXISTS, UNKNOWN_MESSAGE, DiscordRefusedError, discord_errors
from bots.discord.places import channel_id
from core.text.masking.masker import Masker
from core.values import Thread

logger = structlog.get_logger()

_MAX_NAME_LENGTH = 100
_MAX_REMEMBERED = 10_000  # A thread that is forgotten is treated as after a restart.


class Threads:
    def __init__(self, client: discord.Client, masker: Masker) -> None:
        self._client = client
        self._masker = masker
        self._names: LRUCache[str, str] = LRUCache(_MAX_REMEMBERED)  # The next post opens each of these threads.
        self._fates: LRUCache[str, Literal["open", "forbidden", "deleted"]] = LRUCache(_MAX_REMEMBERED)

    def expect(self, ref: str, question: str) -> None:
        if ref not in self._fates:
            self._names[ref] = self.name_for(question)

    def name_for(self, question: str) -> str:
        return " ".join(self._masker.hide(question).split())[:_MAX_NAME_LENGTH]

    def note_open(self, ref: str) -> None:
        self._fates[ref] = "open"
        self._names.pop(ref, None)

    def note_deleted(self, ref: str) -> None:
        self._fates[ref] = "deleted"
        self._names.pop(ref, None)

    def is_expected(self, ref: str) -> bool:
        return ref in self._names

    def is_forbidden(self, ref: str) -> bool:
        """Says whether the bot was not allowed to open the thread, and so answers in the channel."""
        return self._fates.get(ref) == "forbidden"

    def may_open(self, thread: Thread) -> bool:
        return self._fates.get(thread.ref) != "deleted" and int(thread.ref) != channel_id(thread.channel)

    async def open(self, thread: Thread) -> None:
        name = self._names.get(thread.ref) or "shellhand"
        try:
            with discord_errors("create_public_threads"):
                await self._client.http.start_thread_with_message(
                    channel_id(thread.channel), thread.ref, name=name, auto_archive_duration=1440
                )
        except DiscordRefusedError as error:
            if error.code == UNKNOWN_MESSAGE:
                self.note_deleted(thread.ref)
                return
            if error.code != THREAD_EXISTS:
                logger.error("no thread, so answering in the channel", channel=thread.channel, cause=str(error))
                self._fates[thread.ref] = "forbidden"
                self._names.pop(thread.ref, None)
                return
        self.note_open(thread.ref)

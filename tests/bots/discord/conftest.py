from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from bots.discord import files
from bots.discord.bot import DiscordBot
from core.chat.inbound.previews import Previews
from core.settings.channels import Channels
from core.settings.environment import Settings
from tests.support import until


class Core:
    """Stands in for the core, and keeps what the adapter hands it."""

    def __init__(self, settings):
        self.settings = settings
        self.channels = Channels.parse("")
        self.received = {}
        self.edited = []
        self.inbox = SimpleNamespace(receive=self._receive)
        self.changes = SimpleNamespace(note_edit=self._note_edit)
        self.previews = Previews()
        self.chat = self.history = None

    @asynccontextmanager
    async def open_desk(self, chat):
        self.chat = chat
        yield self

    def resume(self, history):
        self.history = history

    async def heard(self, message):
        return await until(lambda: self.received.get(message.id))

    async def earlier_than(self, message):
        said = await self.heard(message)
        return await self.chat.earlier_messages(said.channel, said.thread, said.ref)

    async def download(self, attachment):
        async with files.stream(self.settings, attachment) as chunks:
            return b"".join([chunk async for chunk in chunks])

    async def _receive(self, message):
        self.received[message.ref] = message

    async def _note_edit(self, edit):
        self.edited.append((edit.thread, edit.ref))


@pytest.fixture
def connect(discord, variables, stack, tune):
    """Connects the adapter alone to the fake Discord."""
    tune(discord_guild_wait_seconds=0.05)

    async def start():
        core = Core(Settings.parse(variables))
        await stack.enter_async_context(DiscordBot(core.settings).connected(core.open_desk))
        await until(lambda: core.history)
        return core

    return start

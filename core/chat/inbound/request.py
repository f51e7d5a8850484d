"""What a chat command is given."""

from collections.abc import Callable
from dataclasses import dataclass

from core.chat.inbound.incoming import Incoming
from core.ports.sandbox import Sandbox
from core.settings.channels import Channels
from core.store.notes import KeptNote
from core.thread.log import ThreadLogs
from core.thread.state import ThreadState
from core.values import Person, Thread


@dataclass(frozen=True)
class CommandRequest:
    message: Incoming
    author: Person
    argument: str

    logs: ThreadLogs
    channels: Channels
    sandboxes: Callable[[str], Sandbox]
    model_name: str  # This is the environment's model.

    @property
    def channel(self) -> str:
        return self.message.channel

    async def thread(self) -> Thread:
        return await self.logs.database.run(lambda db: db.threads.get_or_create(self.channel, self.message.thread))

    async def thread_state(self) -> ThreadState:
        log = await self.logs.open(await self.thread())
        return log.state

    async def notes(self) -> list[KeptNote]:
        return await self.logs.database.run(lambda db: db.notes.of(self.channel))

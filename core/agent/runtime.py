"""What the agent's moves have to work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from core.agent.context import History
from core.agent.fuse import Fuse
from core.pictures.conversion import Converter
from core.ports.chat import Download
from core.ports.dispatcher import CatchUp
from core.ports.model import Models
from core.ports.rooms import OpenRooms
from core.ports.sandbox import Sandbox
from core.ports.search import SearchService
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.store.database import urgently
from core.thread.gallery import Gallery
from core.thread.log import ThreadLog, ThreadLogs
from core.thread.privacy import Audiences
from core.thread.slots import TaskSlots
from core.tools.mcp.call import OfferedTool
from core.tools.mcp.pool import ServerPool
from core.tools.mcp.server import Server
from core.tools.registry import toolset_for
from core.tools.toolset import Toolset
from core.values import Thread, ThreadKind


@dataclass(frozen=True)
class Services:
    """All the threads of a process share these."""

    logs: ThreadLogs
    slots: TaskSlots
    channels: Channels
    models: Models
    sandboxes: Callable[[str], Sandbox]
    search: SearchService
    servers: ServerPool
    download: Download
    open_rooms: OpenRooms
    catch_up: CatchUp
    is_attended: bool = True  # Someone can answer a question. A script that runs `shellhand ask` can't.
    fuse: Fuse = field(default_factory=Fuse)
    converter: Converter = field(default_factory=Converter)


class Runtime:
    """One thread's own parts, for one call of `drive`."""

    def __init__(self, services: Services, log: ThreadLog) -> None:
        self.services = services
        self.log = log
        self.thread = log.thread
        self.state = log.state
        self.guidance_read: set[str] = set()  # The running task has read these guides and skills.
        self.gallery = Gallery(services.logs.database, log.thread, services.converter)
        self.seq_at_start = log.state.seq  # The events up to here are from earlier calls, perhaps before a crash.
        self._history = History()

    @classmethod
    async def open(cls, services: Services, thread: Thread) -> Self:
        with urgently():  # The log may hold a stop.
            log = await services.logs.open(thread)
            await Audiences(services.logs.database, services.channels).load(thread.channel)
        return cls(services, log)

    async def take_slot(self) -> bool:
        """The limits on tasks at once never hold up a manual command, an aside, or whoever is at the console."""
        if self.thread.kind is not ThreadKind.CHAT:
            return True
        questions = [self.state.task.question] if self.state.task else self.state.unread
        is_standing = all(question.origin for question in questions)
        return await self.services.slots.take(self.thread, self.settings.max_tasks, is_standing)

    async def release_slot(self) -> None:
        if self.thread.kind is ThreadKind.CHAT:
            await self.services.slots.release(self.thread)

    @property
    def settings(self) -> ChannelSettings:
        """The channel's settings of this moment. They can change while a task runs."""
        return self.services.channels[self.thread.channel]

    @property
    def servers(self) -> dict[str, Server]:
        return self.services.servers.of(self.thread.channel)

    @property
    def toolset(self) -> Toolset:
        tools = self.state.equipment.tools
        servers = self.servers if tools else {}
        return toolset_for(self.thread, [OfferedTool(tool, servers.get(tool.server)) for tool in tools])

    @property
    def history(self) -> History:
        self._history.catch_up(self.state.events)
        return self._history

    @property
    def sandbox(self) -> Sandbox:
        return self.services.sandboxes(self.thread.channel)

"""What Docker and Kubernetes share: a container with no network, entered through the engine's exec.

SSH runs over that, and the way out to the bot's proxy runs back through SSH.
"""

import asyncio
import hashlib
import json
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, closing, suppress
from dataclasses import dataclass

import aiohttp
import asyncssh

from core.errors import SandboxError
from sandboxes.guest import guest_file
from sandboxes.providers.base import SSH_OPTIONS, Site
from sandboxes.providers.fittings import PROXY_PORT, VARIABLES, fittings
from sandboxes.providers.identity import KEY, OWNER, identity

# What apt, sshd and sudo need. Not among them: raw sockets, devices, mounts, tracing.
CAPABILITIES = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "KILL",
    "NET_BIND_SERVICE",
    "SETGID",
    "SETUID",
    "SYS_CHROOT",
]
OWNER_LABEL, CHANNEL_LABEL, IMAGE_LABEL = "shellhand/owner", "shellhand/channel", "shellhand/image"
HOME = "/root"
_NOTICING_SECONDS = 10
NEEDS = "The image needs bash, python3, tmux and OpenSSH's sshd; see deploy/Dockerfile. A new `image` takes a !reset."


@dataclass(frozen=True)
class Exec:
    """A program that is running in the container."""

    send: Callable[[bytes], Awaitable[object]]
    output: AsyncIterator[tuple[int, bytes]]  # Each piece with its stream: 1 for stdout.


class ContainerProvider(ABC):
    name: str
    unit: str  # What its engine calls one.
    linger_seconds: float | None = None  # Its network runs over the connection.
    persistent_folders: tuple[str, ...] = ()

    def __init__(self, site: Site) -> None:
        self._site, self._proxy = site, site.proxy()
        self._tasks: set[asyncio.Task[None]] = set()
        self._complaint = b""

    @property
    def _owner(self) -> str:
        """Tells this bot's sandboxes from those of another on the same engine."""
        return identity(self._site.settings.shellhand_home, OWNER)

    @property
    def _container_name(self) -> str:
        return f"shellhand-{self._owner}-{hashlib.sha256(self._site.channel.encode()).hexdigest()[:12]}"

    @property
    def _first_process(self) -> tuple[list[str], dict[str, str]]:
        """Its command and its variables. The source is a variable, so that `ps` stays readable."""
        command = ["python3", "-IS", "-c", "import os; exec(os.environ['SHELLHAND_WARDEN'])", self._site.limits]
        about = {"SHELLHAND_UNIT": self.unit, "SHELLHAND_LASTING": ", ".join(self.persistent_folders or [HOME])}
        return command, {"SHELLHAND_WARDEN": guest_file("warden.py").decode(), **about}

    @abstractmethod
    async def is_running(self) -> bool: ...

    @abstractmethod
    async def _start(self) -> None:
        """Returns once it is running."""

    @abstractmethod
    def _exec(self, command: list[str]) -> AbstractAsyncContextManager[Exec]: ...

    def _mention_waiting_image(self, image_in_use: str) -> None:
        if self._site.rules.image not in (None, image_in_use):
            self._site.report(f"the sandbox keeps its image, {image_in_use}, until !reset, which deletes its files")

    async def connect(self) -> asyncssh.SSHClientConnection:
        await self._start()
        try:
            return await self._enter()
        except SandboxError:
            if not await self._turns_out_to_have_ended():
                raise
        await self._start()
        return await self._enter()

    async def _turns_out_to_have_ended(self) -> bool:
        """An engine takes a moment to notice."""
        for _ in range(_NOTICING_SECONDS * 4):
            if not await self.is_running():
                return True
            await asyncio.sleep(0.25)
        return False

    async def _enter(self) -> asyncssh.SSHClientConnection:
        # The engine decides who gets in, so one key serves for both ends. It only has to be the same for all who knock.
        key = asyncssh.import_private_key(identity(self._site.settings.shellhand_home, KEY))
        ours, theirs = socket.socketpair()
        self._complaint = b""
        self._keep(self._carry(theirs, key))
        try:
            connection = await asyncssh.connect(
                "sandbox",
                sock=ours,
                username="root",
                config=None,
                agent_path=None,
                client_keys=[key],
                known_hosts=([key.convert_to_public()], [], []),
                **SSH_OPTIONS,
            )
        except (OSError, asyncssh.Error) as error:
            if complaint := self._complaint.decode(errors="replace").strip():
                raise SandboxError(
                    f"The sandbox could not be entered: {complaint.splitlines()[-1][:300]}. {NEEDS}"
                ) from error
            raise
        if not await self._offer_proxy(connection):
            self._keep(self._offer_proxy_later(connection))
        return connection

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._proxy.close()

    async def _carry(self, sock: socket.socket, key: asyncssh.SSHKey) -> None:
        files = {name: content.decode() for name, content in fittings(key, key).items()}
        opening = json.dumps({"files": files, "variables": VARIABLES}).encode()
        reader, writer = await asyncio.open_connection(sock=sock)
        with closing(writer), suppress(OSError, aiohttp.ClientError):
            try:
                async with self._exec(["python3", "-IS", "-c", guest_file("door.py").decode()]) as door:
                    await door.send(b"%d\n%s" % (len(opening), opening))
                    ways = [
                        asyncio.create_task(way) for way in (_send_all(reader, door), self._receive_all(door, writer))
                    ]
                    try:
                        await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
                    finally:
                        for way in ways:
                            way.cancel()
                        await asyncio.gather(*ways, return_exceptions=True)
            except SandboxError as error:
                self._complaint = str(error).encode()

    async def _receive_all(self, door: Exec, writer: asyncio.StreamWriter) -> None:
        async for stream, data in door.output:
            if stream == 1:
                writer.write(data)
                await writer.drain()
            else:
                self._complaint = (self._complaint + data)[-2000:]

    async def _offer_proxy(self, connection: asyncssh.SSHClientConnection) -> bool:
        try:
            await connection.start_server(lambda *_: self._proxy.accept, "127.0.0.1", PROXY_PORT)
        except asyncssh.ChannelListenError:
            return False
        return True

    async def _offer_proxy_later(self, connection: asyncssh.SSHClientConnection) -> None:
        """Another of the bot's processes has the port, until it leaves."""
        while not connection.is_closed() and not await self._offer_proxy(connection):  # noqa: ASYNC110
            await asyncio.sleep(0.5)

    def _keep(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _send_all(reader: asyncio.StreamReader, door: Exec) -> None:
    while data := await reader.read(2**16):
        await door.send(data)

"""What Docker and Kubernetes share: a container with no network, entered through the engine's exec.

SSH runs over the exec's stdin and stdout, and the sandbox's traffic runs back through SSH to the bot's proxy.
"""

import asyncio
import hashlib
import json
import socket
from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, closing, suppress
from dataclasses import dataclass

import aiohttp
import asyncssh

from core.errors import SandboxError
from core.settings.network import PROXY_PORT
from sandboxes.guest import guest_file
from sandboxes.network.ports import Forward, ForwardedPorts
from sandboxes.network.proxy import EgressProxy
from sandboxes.providers.base import Provider, ProviderContext, log_in_as_root
from sandboxes.providers.guest_setup import GUEST_VARIABLES, guest_files, trust_files
from sandboxes.providers.identity import CONTAINER_KEY, OWNER_ID, read_identity
from sandboxes.providers.polling import poll_until

# apt, sshd and sudo need these. None of them allows raw sockets, devices, mounts or tracing.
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
OWNER_LABEL = "shellhand/owner"
CHANNEL_LABEL = "shellhand/channel"
IMAGE_LABEL = "shellhand/image"
HOME = "/root"
STDOUT = 1
IMAGE_ADVICE = (
    "The image needs bash, python3, tmux and OpenSSH's sshd; see deploy/Dockerfile. A new `image` takes a !reset."
)

_NOTICING_SECONDS = 10  # An engine may take this long to notice that a container has ended.
_MAX_STDERR_BYTES = 2000


@dataclass(frozen=True)
class Exec:
    """A program that is running in the container."""

    send: Callable[[bytes], Awaitable[object]]
    output: AsyncIterator[tuple[int, bytes]]  # Each piece comes with the number of its stream, such as `STDOUT`.


class ContainerProvider(Provider):
    name: str
    unit: str  # This is the engine's word for a sandbox: "container" or "pod".
    linger_seconds: float | None = None  # The connection is kept, since the sandbox's network runs over it.
    persistent_folders: tuple[str, ...] = ()

    def __init__(self, context: ProviderContext) -> None:
        self._context = context
        self._proxy = EgressProxy(context.make_policy(), context.make_interceptor())
        self._ports = ForwardedPorts(self._wanted_ports, context.report)
        self._tasks: set[asyncio.Task[None]] = set()
        self._stderr = b""  # The end of what the last exec printed there explains a login that fails.

    @abstractmethod
    async def is_running(self) -> bool: ...

    @abstractmethod
    async def _start(self) -> None:
        """Makes or starts the container if need be, and returns once it is running."""

    @abstractmethod
    def _exec(self, command: list[str]) -> AbstractAsyncContextManager[Exec]: ...

    async def connect(self) -> asyncssh.SSHClientConnection:
        await self._start()
        try:
            return await self._log_in()
        except SandboxError:
            # The engine may have reported a container as running that had just ended.
            if not await poll_until(self._has_ended, every_seconds=0.25, max_attempts=_NOTICING_SECONDS * 4):
                raise
        await self._start()
        return await self._log_in()

    async def restore_network(self) -> None:
        if not self._ports.is_connected:
            await self._log_in()

    async def close(self) -> None:
        await self._ports.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._proxy.close()

    @property
    def _owner(self) -> str:
        """The id that tells this bot's sandboxes from another bot's on the same engine."""
        return read_identity(self._context.settings.shellhand_home, OWNER_ID)

    @property
    def _container_name(self) -> str:
        channel_hash = hashlib.sha256(self._context.channel.encode()).hexdigest()[:12]
        return f"shellhand-{self._owner}-{channel_hash}"

    def _init_command(self) -> list[str]:
        """Returns the command of process 1. The watchdog's source is in a variable, so that `ps` stays readable."""
        run_watchdog = "import os; exec(os.environ['SHELLHAND_WATCHDOG'])"
        return ["python3", "-IS", "-c", run_watchdog, self._context.watchdog_limits]

    def _init_variables(self) -> dict[str, str]:
        return {
            "SHELLHAND_WATCHDOG": guest_file("watchdog.py").decode(),
            # sandboxes/remote reads these two, to say what a new container has lost.
            "SHELLHAND_UNIT": self.unit,
            "SHELLHAND_LASTING": ", ".join(self.persistent_folders or [HOME]),
        }

    def _exec_script(self, name: str) -> AbstractAsyncContextManager[Exec]:
        """Runs a script from sandboxes/guest in the container."""
        return self._exec(["python3", "-IS", "-c", guest_file(name).decode()])

    def _report_if_image_differs(self, image_in_use: str) -> None:
        if self._context.rules.image not in (None, image_in_use):
            self._context.report(f"the sandbox keeps its image, {image_in_use}, until !reset, which deletes its files")

    async def _has_ended(self) -> bool:
        return not await self.is_running()

    async def _log_in(self) -> asyncssh.SSHClientConnection:
        # The engine decides who gets in, so one key serves both ends. All of the bot's processes must use the same.
        key = asyncssh.import_private_key(read_identity(self._context.settings.shellhand_home, CONTAINER_KEY))
        client_end, sshd_end = socket.socketpair()
        self._stderr = b""
        self._run_in_background(self._serve_sshd(sshd_end, key))
        try:
            connection = await log_in_as_root(client_end, client_key=key, host_key=key)
        except (OSError, asyncssh.Error) as error:
            stderr = self._stderr.decode(errors="replace").strip()
            if not stderr:
                raise
            last_line = stderr.splitlines()[-1][:300]
            raise SandboxError(f"The sandbox could not be entered: {last_line}. {IMAGE_ADVICE}") from error
        await self._ports.offer_over(connection)
        return connection

    async def _serve_sshd(self, sock: socket.socket, key: asyncssh.SSHKey) -> None:
        """Starts an sshd in the container, and joins it to the socket until either side ends."""
        contents = guest_files(key, key) | trust_files(self._context.vault)
        files = {name: content.decode() for name, content in contents.items()}
        setup = json.dumps({"files": files, "variables": GUEST_VARIABLES}).encode()
        reader, writer = await asyncio.open_connection(sock=sock)
        with closing(writer), suppress(OSError, aiohttp.ClientError):
            try:
                async with self._exec_script("start_sshd.py") as sshd:
                    await sshd.send(b"%d\n%s" % (len(setup), setup))
                    await _run_until_one_ends(_copy_input(reader, sshd), self._copy_output(sshd, writer))
            except SandboxError as error:
                self._stderr = str(error).encode()

    async def _copy_output(self, sshd: Exec, writer: asyncio.StreamWriter) -> None:
        async for stream, data in sshd.output:
            if stream == STDOUT:
                writer.write(data)
                await writer.drain()
            else:
                self._stderr = (self._stderr + data)[-_MAX_STDERR_BYTES:]

    def _wanted_ports(self) -> list[Forward]:
        return [Forward("127.0.0.1", PROXY_PORT, self._proxy.accept), *self._proxy.forwards()]

    def _run_in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _copy_input(reader: asyncio.StreamReader, sshd: Exec) -> None:
    while data := await reader.read(2**16):
        await sshd.send(data)


async def _run_until_one_ends(*work: Coroutine[None, None, None]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

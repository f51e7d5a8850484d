"""The ways in which people look into a sandbox themselves: its terminal, and its ports."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import asyncssh

from core.errors import SandboxError
from core.values import Frame
from sandboxes.client.connection import Connection
from sandboxes.providers.base import ManagedProvider
from sandboxes.remote import messages, operations, wire

_SCREEN_START = b'{"ansi": '
_LOOPBACKS = ("127.0.0.1", "::1")  # A server for "localhost" may listen on only one of them.


class NothingListensError(SandboxError):
    def __init__(self, port: int) -> None:
        super().__init__(f"Nothing is listening on port {port} in the sandbox.")


class LiveTerminal:
    def __init__(self, process: asyncssh.SSHClientProcess[bytes]) -> None:
        self._process = process

    async def next_screen(self) -> Frame | None:
        """Waits for a screen that differs from the last. Returns None once the terminal or the connection has ended."""
        self._send(messages.ViewerRequest())
        with suppress(OSError, asyncssh.Error, ValueError):
            while line := await self._process.stdout.readline():
                if line.startswith(_SCREEN_START):
                    screen = wire.from_line(messages.Screen, line)
                    cursor = (screen.row, screen.column) if screen.shows_cursor else None
                    return Frame(ansi=screen.ansi, cursor=cursor, is_full_screen=screen.is_alternate)
        return None

    async def type(self, keys: bytes, is_paste: bool) -> None:
        self._send(messages.ViewerRequest(keys, is_paste))
        with suppress(OSError, asyncssh.Error):
            await self._process.stdin.drain()

    def _send(self, request: messages.ViewerRequest) -> None:
        with suppress(OSError):  # The program has ended, as the next read will tell.
            self._process.stdin.write(wire.to_line(request).encode())


class Windows:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def attach(self, size: tuple[int, int], read_only: bool) -> tuple[asyncssh.SSHClientProcess[bytes], bool]:
        """Returns a view of the terminal, and whether the terminal is new because the last terminal had ended."""
        terminal = await self._connection.call(operations.PREPARE_ATTACH, None)
        link = await self._connection.link()
        return await link.attach_to_tmux(terminal.socket, size, read_only), terminal.is_new

    async def note_person_typing(self, ends_with_enter: bool) -> None:
        """Tells the host that the next keys come from a person, and not from a task."""
        await self._connection.call(operations.PERSON_TYPES, messages.PersonTypesRequest(ends_with_enter))

    async def is_stopped(self) -> bool:
        """Asking starts nothing, so a page that someone has left open can't undo a stop."""
        provider = self._connection.provider
        if self._connection.ready_link or not isinstance(provider, ManagedProvider):
            return False
        return not await provider.is_running()

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[LiveTerminal]:
        await self._connection.call(operations.PREPARE_ATTACH, None)
        with closing(await self._connection.start_program("remote.viewer")) as process:
            yield LiveTerminal(process)

    async def open_port(self, port: int) -> tuple[asyncssh.SSHReader[bytes], asyncssh.SSHWriter[bytes]]:
        if await self.is_stopped():
            raise NothingListensError(port)
        link = await self._connection.link()
        for host in _LOOPBACKS:
            try:
                return await link.open_port(host, port)
            except asyncssh.ChannelOpenError as error:
                if error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
                    raise SandboxError(
                        "This host refuses to forward ports, which a preview needs. Set AllowTcpForwarding yes for "
                        "the bot's account in its sshd_config, and drop `restrict` from the bot's key."
                    ) from None
        raise NothingListensError(port)

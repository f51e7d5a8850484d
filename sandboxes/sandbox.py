"""The core's `Sandbox`, for any provider: requests over a link that is made anew whenever it breaks."""

import asyncio
import base64
import posixpath
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict
from typing import Any

import asyncssh
import structlog

from core.errors import SandboxError
from core.ports import ActionId, Change, CommandResult, Copy, Cut, Screen, StopReport, TaskId
from core.risk.scripts import File, Surroundings
from core.risk.typed import Line
from sandboxes.incidents import Incidents
from sandboxes.link import Link, LinkLostError
from sandboxes.providers.base import Maker, Provider, Site, folder_name
from sandboxes.setup import Setup

log = structlog.get_logger()

_PIECE_BYTES = 2**19  # Small enough for a stop to get in between.
_MOST_FILE_BYTES = 2**24
_ATTEMPTS = 4
_GRACE_SECONDS = 30  # A reply this late is not coming.
_RECONNECT_SECONDS = 60  # For a host that has answered before: long enough for its sshd to restart.
_UNREACHABLE = (OSError, asyncssh.Error, LinkLostError)


class SshSandbox:
    def __init__(
        self,
        site: Site,
        provider: Provider,
        incidents: Incidents,
        room: Callable[[], AbstractAsyncContextManager[None]],
    ) -> None:
        self.name, self.used_at = provider.name, 0.0
        self._site, self._channel = site, site.channel
        self._provider, self._incidents, self._room = provider, incidents, room
        self._link: Link | None = None
        self._connecting = asyncio.Lock()
        self._setup = Setup(self._call, incidents)
        self._calls, self._resting = 0, asyncio.Lock()

    async def connect(self) -> None:
        link = await self._open_link()
        if self._site.rules.setup:
            await self._setup.ensure(self._site.rules.setup, link.instance)

    async def stop_setup(self) -> StopReport:
        return await self._setup.stop()

    async def run(self, action: ActionId, command: str, timeout: float) -> CommandResult:
        thread = _thread_name(action.task.parent or action.task.thread)
        with self._incidents.during_a_step() as incidents:
            result = await self._call("run", timeout, thread=thread, **_names(action), command=command, timeout=timeout)
        cut = result.pop("cut", None)
        return CommandResult(**result, cut=Cut(**cut) if cut else None, incidents=incidents)

    async def keys(self, action: ActionId, data: bytes, wait: float) -> Screen:
        with self._incidents.during_a_step() as incidents:
            result = await self._call("keys", wait, **_names(action), data=data.hex(), wait=wait)
        return Screen(**result, incidents=incidents)

    async def type_up_to_enter(self, action: ActionId, part: int, data: bytes) -> Line | None:
        line = (await self._call("type_up_to_enter", 0, **_names(action), part=part, data=data.hex()))["line"]
        return Line(**line) if line else None

    async def press_enter(self, action: ActionId, part: int, key: bytes, line: Line) -> bool:
        result = await self._call("press_enter", 0, **_names(action), part=part, key=key.hex(), line=asdict(line))
        return bool(result["pressed"])

    async def discard_line(self) -> None:
        await self._call("discard_line", 0)

    async def look(self, thread: str, names: Sequence[str]) -> Surroundings:
        result = await self._call("look", 0, thread=_thread_name(thread), names=names)
        return Surroundings(result["folder"], {name: File(**file) for name, file in result["files"].items()})

    async def latest_output(self, action: ActionId) -> str:
        return str((await self._call("latest_output", 0, action=_names(action)["action"]))["text"])

    async def write_file(self, path: str, data: bytes) -> str:
        for offset in range(0, len(data) or 1, _PIECE_BYTES):
            piece = base64.b64encode(data[offset : offset + _PIECE_BYTES]).decode()
            written = await self._call("write_piece", 0, path=path, offset=offset, data=piece)
        return str(written["path"])

    async def read_file(self, path: str) -> bytes:
        data = b""
        while piece := (await self._call("read_piece", 0, path=path, offset=len(data), size=_PIECE_BYTES))["data"]:
            data += base64.b64decode(piece)
            if len(data) > _MOST_FILE_BYTES:
                raise SandboxError(f"{path} has grown too large.")
        return data

    async def copy_aside(self, action: ActionId, path: str, most_bytes: int) -> Copy:
        thread = _thread_name(action.task.thread)
        return Copy(**await self._call("copy_aside", 0, thread=thread, **_names(action), path=path, most=most_bytes))

    async def change_file(self, action: ActionId, path: str, old: bytes | None, new: bytes) -> Change:
        texts = {"old": old and base64.b64encode(old).decode(), "new": base64.b64encode(new).decode()}
        thread = _thread_name(action.task.thread)
        return Change(**await self._call("change_file", 0, thread=thread, **_names(action), path=path, **texts))

    async def stop(self, task: TaskId) -> StopReport:
        return StopReport(**await self._call("stop", 0, task=_task_name(task)))

    async def attach(self, size: tuple[int, int], read_only: bool) -> tuple[asyncssh.SSHClientProcess[bytes], bool]:
        """A view of the terminal, and whether that is a new one in place of one that had ended."""
        prepared = await self._call("prepare_attach", 0)
        folder, socket = posixpath.split(prepared["socket"])  # The whole path might be too long for a socket.
        script = f"cd {shlex.quote(folder)} && exec tmux -u -S {shlex.quote(socket)} attach{' -r' if read_only else ''}"
        return await (await self._open_link()).open_pty(f"sh -c {shlex.quote(script)}", size), prepared["is_new"]

    async def person_types(self, ends_with_enter: bool) -> None:
        await self._call("person_types", 0, ends_with_enter=ends_with_enter)

    async def reset(self) -> bool:
        if not isinstance(self._provider, Maker):
            await self._call("forget_all", 0)
        async with self._connecting:
            if self._link:
                await self._link.close()
            if isinstance(self._provider, Maker):
                await self._provider.remove()
        return isinstance(self._provider, Maker)

    async def rest(self) -> bool:
        """Stops it, unless something is running in it."""
        assert isinstance(self._provider, Maker)
        async with self._resting:
            if self._calls or not (await self._request("prepare_to_rest", 0, {}))["is_idle"]:
                return False
            async with self._connecting:
                if self._link:
                    await self._link.close()
                await self._provider.stop()
        return True

    async def close(self) -> None:
        """Leaves the sandbox, and whatever runs in it, as it is."""
        if self._link:
            await self._link.close()
        await self._provider.close()

    async def _call(self, operation: str, seconds: float, /, **arguments: Any) -> dict[str, Any]:
        async with self._resting:  # Nothing starts between the finding that it is idle and its stop.
            self._calls += 1
        try:
            return await self._request(operation, seconds, arguments)
        finally:
            self._calls -= 1

    async def _request(self, operation: str, seconds: float, arguments: dict[str, Any]) -> dict[str, Any]:
        # Asking again is safe: the host's receipts turn a second request into a wait for the first.
        first = None
        for _ in range(_ATTEMPTS):
            link = await self._open_link()
            first, self.used_at = first or link, time.monotonic()
            if link.instance != first.instance:  # The receipts went with it.
                raise SandboxError("The sandbox was reset while this was running.")
            try:
                async with asyncio.timeout(seconds + _GRACE_SECONDS):
                    reply = await link.call(operation, arguments)
            except (LinkLostError, TimeoutError):
                log.warning("sandbox connection lost", channel=self._channel)
                await link.close()
                continue
            for incident in reply.get("incidents", ()):
                self._incidents.add(str(incident))
            if "error" in reply:
                raise SandboxError(f"The sandbox ({self.name}) failed: {reply['error']}")
            return dict(reply["result"])
        raise SandboxError(f"The connection to the sandbox ({self.name}) keeps dropping.")

    async def _open_link(self) -> Link:
        deadline = time.monotonic() + (_RECONNECT_SECONDS if self._link else 1)
        pause = 0.1
        async with self._connecting:
            while not (self._link and self._link.is_open):
                try:
                    async with self._room():
                        connection = await self._provider.connect()
                    variables = {name: self._site.settings.variable(name) or "" for name in self._site.rules.env}
                    async with asyncio.timeout(_GRACE_SECONDS):
                        self._link = await Link.start(connection, self.name, folder_name(self._channel), variables)
                    if self._provider.linger_seconds:
                        self._link.close_when_unused(self._provider.linger_seconds)
                except _UNREACHABLE as error:
                    if time.monotonic() > deadline:
                        self._link = None
                        raise SandboxError(
                            f"The sandbox ({self.name}) can't be reached: {str(error) or 'no answer in time'}. "
                            "Check that the host is up and its sshd is running."
                        ) from error
                    await asyncio.sleep(pause)
                    pause = min(pause * 2, 5)
            return self._link


def _thread_name(thread: str) -> str:
    return f"threads/{thread}"


def _task_name(task: TaskId) -> str:
    return f"tasks/{task.thread}-{task.seq}"


def _names(action: ActionId) -> dict[str, str]:
    task = _task_name(action.task)
    return {"task": task, "action": f"{task}/{action.seq}"}

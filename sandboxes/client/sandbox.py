"""The core's `Sandbox`, for any provider: each method is a request to the program on the host."""

import base64
import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace

import asyncssh

from core.errors import SandboxError
from core.ports.sandbox import (
    ActionId,
    CommandResult,
    FileChange,
    FileCopy,
    Pipeline,
    Screen,
    StopReport,
    TaskId,
    TruncatedOutput,
)
from core.risk.locations import Locations, Repository
from core.risk.losses import Target
from core.risk.scripts import File, ShellContext
from core.risk.typed import TerminalLine
from sandboxes.client.connection import Connection, Room
from sandboxes.client.incidents import Incidents
from sandboxes.client.setup import Setup
from sandboxes.providers.base import Maker, Site

_PIECE_BYTES = 2**19  # Small enough for a stop to get in between.
_MOST_FILE_BYTES = 2**24


class SshSandbox:
    def __init__(self, site: Site, incidents: Incidents, room: Room) -> None:
        self._site, self._incidents = site, incidents
        self._connection = Connection(site, incidents, room)
        self._call = self._connection.call
        self._setup = Setup(self._call, incidents)

    @property
    def name(self) -> str:
        return self._connection.provider.name

    @property
    def is_team_host(self) -> bool:
        return not isinstance(self._connection.provider, Maker)

    @property
    def persistent_folders(self) -> tuple[str, ...]:
        return self._connection.provider.persistent_folders

    @property
    def used_at(self) -> float:
        return self._connection.used_at

    async def follow_settings(self) -> None:
        await self._connection.follow_settings()

    async def connect(self) -> None:
        await self._connection.follow_settings()
        link = await self._connection.link()
        if script := self._site.rules.setup:
            await self._setup.ensure(script, link.life)

    async def boot_id(self) -> str:
        return (await self._connection.link()).life

    async def has_receipt(self, action: ActionId) -> bool:
        return bool((await self._call("has_receipt", 0, action=_names(action)["action"]))["found"])

    async def stop_setup(self) -> StopReport:
        return await self._setup.stop()

    async def run(self, action: ActionId, command: str, timeout: float, is_read_only: bool = False) -> CommandResult:
        thread = _thread_name(action.task.parent or action.task.thread)
        with self._incidents.during_a_step() as incidents:
            how = {"command": command, "timeout": timeout, "is_read_only": is_read_only}
            result = await self._call("run", timeout, thread=thread, **_names(action), **how)
        cut, pipelines = result.pop("cut", None), [Pipeline(**each) for each in result.pop("pipelines", ())]
        return CommandResult(
            **result, cut=TruncatedOutput(**cut) if cut else None, pipelines=pipelines, incidents=incidents
        )

    async def keys(self, action: ActionId, data: bytes, wait: float) -> Screen:
        with self._incidents.during_a_step() as incidents:
            result = await self._call("keys", wait, **_names(action), data=data.hex(), wait=wait)
        return Screen(**result, incidents=incidents)

    async def type_up_to_enter(self, action: ActionId, part: int, data: bytes) -> TerminalLine | None:
        line = (await self._call("type_up_to_enter", 0, **_names(action), part=part, data=data.hex()))["line"]
        return TerminalLine(**line) if line else None

    async def press_enter(self, action: ActionId, part: int, key: bytes, line: TerminalLine) -> bool:
        seen = asdict(replace(line, variables=None))
        result = await self._call("press_enter", 0, **_names(action), part=part, key=key.hex(), line=seen)
        return bool(result["pressed"])

    async def discard_line(self) -> None:
        await self._call("discard_line", 0)

    async def inspect(self, thread: str, names: Sequence[str]) -> ShellContext:
        result = await self._call("look", 0, thread=_thread_name(thread), names=names)
        files = {name: File(**file) for name, file in result.pop("files").items()}
        return ShellContext(**result, files=files)

    async def reset_folder(self, thread: str) -> None:
        await self._call("reset_folder", 0, thread=_thread_name(thread))

    async def files_at_risk(self, thread: str, targets: Sequence[Target]) -> list[str | None]:
        asked = [asdict(target) for target in targets]
        return list((await self._call("files_at_risk", 0, thread=_thread_name(thread), targets=asked))["files"])

    async def locate(self, folders: Sequence[str], paths: Sequence[str]) -> Locations:
        result = await self._call("locate", 0, folders=folders, paths=paths)
        return Locations(result["real_paths"], [Repository(**each) for each in result["repositories"]])

    async def latest_output(self, action: ActionId) -> str:
        return str((await self._call("latest_output", 0, action=_names(action)["action"]))["text"])

    async def write_file(self, path: str, data: bytes) -> str:
        await self._connection.follow_settings()
        for offset in range(0, len(data) or 1, _PIECE_BYTES):
            piece = base64.b64encode(data[offset : offset + _PIECE_BYTES]).decode()
            written = await self._call("write_piece", 0, path=path, offset=offset, data=piece)
        return str(written["path"])

    async def read_file(self, path: str) -> bytes:
        await self._connection.follow_settings()
        data = b""
        while piece := (await self._call("read_piece", 0, path=path, offset=len(data), size=_PIECE_BYTES))["data"]:
            data += base64.b64decode(piece)
            if len(data) > _MOST_FILE_BYTES:
                raise SandboxError(f"{path} has grown too large.")
        return data

    async def snapshot_file(self, action: ActionId, path: str, most_bytes: int) -> FileCopy:
        thread = _thread_name(action.task.thread)
        return FileCopy(
            **await self._call("snapshot_file", 0, thread=thread, **_names(action), path=path, most=most_bytes)
        )

    async def change_file(self, action: ActionId, path: str, old: bytes | None, new: bytes) -> FileChange:
        texts = {"old": old and base64.b64encode(old).decode(), "new": base64.b64encode(new).decode()}
        thread = _thread_name(action.task.thread)
        return FileChange(**await self._call("change_file", 0, thread=thread, **_names(action), path=path, **texts))

    async def stop(self, task: TaskId) -> StopReport:
        return StopReport(**await self._call("stop", 0, task=_task_name(task)))

    async def attach(self, size: tuple[int, int], read_only: bool) -> tuple[asyncssh.SSHClientProcess[bytes], bool]:
        """A view of the terminal, and whether that is a new one in place of one that had ended."""
        prepared = await self._call("prepare_attach", 0)
        folder, socket = posixpath.split(prepared["socket"])  # The whole path might be too long for a socket.
        script = f"cd {shlex.quote(folder)} && exec tmux -u -S {shlex.quote(socket)} attach{' -r' if read_only else ''}"
        return await (await self._connection.link()).open_pty(f"sh -c {shlex.quote(script)}", size), prepared["is_new"]

    async def person_types(self, ends_with_enter: bool) -> None:
        await self._call("person_types", 0, ends_with_enter=ends_with_enter)

    async def reset(self) -> bool:
        if self.is_team_host:
            await self._call("forget_all", 0)
        await self._connection.remove()
        return not self.is_team_host

    async def rest(self) -> bool:
        """Stops it, unless something is running in it."""
        return await self._connection.rest()

    async def close(self) -> None:
        await self._connection.close()


def _thread_name(thread: str) -> str:
    return f"threads/{thread}"


def _task_name(task: TaskId) -> str:
    return f"tasks/{task.thread}-{task.seq}"


def _names(action: ActionId) -> dict[str, str]:
    task = _task_name(action.task)
    return {"task": task, "action": f"{task}/{action.seq}"}

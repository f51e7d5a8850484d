"""Implements the core's `Sandbox` for any provider. Each method is a call to the program on the host."""

import io
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from cachetools import TTLCache

from core.errors import SandboxError
from core.ports.jobs import JobReport, Running
from core.ports.sandbox import (
    ActionId,
    CommandResult,
    FileChange,
    FileCopy,
    Screen,
    Sender,
    SocketPorts,
    StopReport,
    Survey,
    TaskId,
)
from core.ports.undo import Reach, UndoReport
from core.risk.locations import Locations
from core.risk.losses import Target
from core.risk.scripts import ShellContext
from core.risk.typed import TerminalLine
from sandboxes.client import conversions
from sandboxes.client.connection import Connection, ReserveSlot
from sandboxes.client.incidents import Incidents
from sandboxes.client.link import Link
from sandboxes.client.names import action_name, task_name, thread_name
from sandboxes.client.setup import Setup
from sandboxes.client.transfer import Transfer
from sandboxes.client.windows import Windows
from sandboxes.client.workspace import SshWorkspace
from sandboxes.providers.base import ManagedProvider, Provider, ProviderContext
from sandboxes.remote import hold_messages, job_messages, messages, operations, undo_messages

_MAX_FILE_BYTES = 2**24
_UNBOUNDED_SECONDS = 30 * 24 * 3600
_COPYING_SECONDS = 300
_MAX_LAST_SHELLS = 50
_LAST_SHELL_SECONDS = 60


class SshSandbox:
    def __init__(self, context: ProviderContext, incidents: Incidents, reserve_slot: ReserveSlot) -> None:
        self._context = context
        self._connection = Connection(context, incidents, reserve_slot)
        self.transfer = Transfer(self._connection)
        self.workspace = SshWorkspace(self._connection, self.transfer)
        self.windows = Windows(self._connection)
        self._setup = Setup(self._connection, incidents)
        self._last_shells: TTLCache[str, tuple[Link | None, ShellContext]] = TTLCache(
            _MAX_LAST_SHELLS, _LAST_SHELL_SECONDS
        )

    @property
    def provider(self) -> Provider:
        return self._connection.provider

    @property
    def name(self) -> str:
        return self._connection.provider.name

    @property
    def is_team_host(self) -> bool:
        return not isinstance(self._connection.provider, ManagedProvider)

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
        if script := self._context.rules.setup:
            await self._setup.ensure(script, link.boot_id)

    async def boot_id(self) -> str:
        link = await self._connection.link()
        return link.boot_id

    async def has_receipt(self, action: ActionId) -> bool:
        return await self._connection.call(operations.HAS_RECEIPT, messages.ActionRequest(action_name(action)))

    async def stop_setup(self) -> StopReport:
        return await self._setup.stop()

    async def run(
        self,
        action: ActionId,
        command: str,
        timeout: float | None,
        is_read_only: bool = False,
        assumed_shell: str | None = None,
        job_after: float | None = None,
    ) -> CommandResult:
        thread = action.task.parent or action.task.thread
        request = messages.RunRequest(
            thread=thread_name(thread),
            task=task_name(action.task),
            action=action_name(action),
            command=command,
            timeout=timeout,
            is_read_only=is_read_only,
            assumed_shell=assumed_shell,
            job_after=job_after,
        )
        # A held write stops the command's clock.
        seconds = timeout if timeout and not self._context.rules.credentials else _UNBOUNDED_SECONDS
        result, incidents = await self._connection.step(operations.RUN, request, seconds)
        if not is_read_only:  # It may have deleted any thread's folder.
            self._last_shells.clear()
        elif not result.keeps_shell:
            self._last_shells.pop(thread, None)
        return conversions.to_command_result(result, incidents)

    async def hurry(self, action: ActionId) -> None:
        await self._connection.call(operations.HURRY, messages.ActionRequest(action_name(action)))

    async def find_sender(self, ports: SocketPorts) -> Sender:
        request = hold_messages.SenderRequest(*ports)
        return conversions.to_sender(await self._connection.call(operations.FIND_SENDER, request))

    async def pause_clock(self, action: ActionId, pause: int, seconds: float) -> None:
        request = hold_messages.PauseRequest(action_name(action), pause, seconds)
        await self._connection.call(operations.PAUSE_CLOCK, request)

    async def await_job(self, action: ActionId, number: int, wait: float) -> JobReport:
        request = job_messages.JobRequest(action.task.thread, number, wait, task_name(action.task), action_name(action))
        return JobReport(*await self._connection.call(operations.AWAIT_JOB, request, seconds=wait))

    async def check_job(self, thread: str, number: int) -> JobReport:
        request = job_messages.JobRequest(thread, number, wait=0, task=None, action=None)
        return JobReport(*await self._connection.call(operations.AWAIT_JOB, request))

    async def list_running(self, task: TaskId | None) -> list[Running]:
        request = job_messages.ListRequest(task_name(task) if task else None)
        listing = await self._connection.call(operations.LIST_RUNNING, request)
        return [Running(*each) for each in listing.running]

    async def kill(self, number: int) -> StopReport:
        return conversions.to_stop_report(
            await self._connection.call(operations.KILL, job_messages.KillRequest(number))
        )

    async def keys(self, action: ActionId, data: bytes, wait: float) -> Screen:
        request = messages.KeysRequest(task_name(action.task), action_name(action), data, wait)
        reply, incidents = await self._connection.step(operations.KEYS, request, wait)
        return conversions.to_screen(reply, incidents)

    async def type_up_to_enter(self, action: ActionId, part: int, data: bytes) -> TerminalLine | None:
        request = messages.TypeLineRequest(task_name(action.task), action_name(action), part, data)
        reply = await self._connection.call(operations.TYPE_UP_TO_ENTER, request)
        return conversions.to_terminal_line(reply.line) if reply.line else None

    async def press_enter(self, action: ActionId, part: int, key: bytes, line: TerminalLine) -> bool:
        expected = conversions.from_terminal_line(line)
        request = messages.PressEnterRequest(task_name(action.task), action_name(action), part, key, expected)
        return await self._connection.call(operations.PRESS_ENTER, request)

    async def discard_line(self) -> None:
        await self._connection.call(operations.DISCARD_LINE, None)

    async def inspect(self, thread: str, names: Sequence[str]) -> ShellContext:
        request = messages.InspectRequest(thread_name(thread), names)
        shell = conversions.to_shell_context(await self._connection.call(operations.INSPECT, request))
        self._last_shells[thread] = (self._connection.ready_link, replace(shell, files={}))
        return shell

    def last_shell(self, thread: str) -> ShellContext | None:
        link, shell = self._last_shells.get(thread, (None, None))
        if not link or link is not self._connection.ready_link:
            return None
        return None if self._awaits_setup(link.boot_id) else shell

    async def survey(self, thread: str) -> Survey:
        await self._connection.follow_settings()
        found = await self._connection.call(operations.SURVEY, messages.ThreadRequest(thread_name(thread)))
        return Survey(**found._asdict(), awaits_setup=self._awaits_setup(await self.boot_id()))

    def _awaits_setup(self, boot_id: str) -> bool:
        return bool(self._context.rules.setup) and not self._setup.is_done_for(boot_id)

    async def reset_folder(self, thread: str) -> None:
        await self._connection.call(operations.RESET_FOLDER, messages.ThreadRequest(thread_name(thread)))

    async def files_at_risk(self, thread: str, targets: Sequence[Target]) -> list[str | None]:
        remote_targets = [conversions.from_target(target) for target in targets]
        request = messages.FilesAtRiskRequest(thread_name(thread), remote_targets)
        reply = await self._connection.call(operations.FILES_AT_RISK, request)
        return list(reply.files)

    async def locate(self, folders: Sequence[str], paths: Sequence[str]) -> Locations:
        request = messages.LocateRequest(folders, paths)
        return conversions.to_locations(await self._connection.call(operations.LOCATE, request))

    async def latest_output(self, action: ActionId) -> str:
        return await self._connection.call(operations.LATEST_OUTPUT, messages.ActionRequest(action_name(action)))

    async def write_file(self, path: str, data: bytes) -> str:
        return await self.transfer.write(path, io.BytesIO(data))

    def stream_file(self, path: str) -> AsyncIterator[bytes]:
        return self.transfer.read(path)

    async def read_file(self, path: str) -> bytes:
        data = b""
        async for chunk in self.stream_file(path):
            data += chunk
            if len(data) > _MAX_FILE_BYTES:
                raise SandboxError(f"{path} has grown too large.")
        return data

    async def snapshot_file(self, action: ActionId, path: str, max_bytes: int, takes_folders: bool = False) -> FileCopy:
        request = messages.SnapshotRequest(
            thread=thread_name(action.task.parent or action.task.thread),
            task=task_name(action.task),
            action=action_name(action),
            path=path,
            max_bytes=max_bytes,
            takes_folders=takes_folders,
        )
        copy = await self._connection.call(operations.SNAPSHOT_FILE, request, seconds=_COPYING_SECONDS)
        return FileCopy(**copy._asdict())

    async def change_file(self, action: ActionId, path: str, old: bytes | None, new: bytes) -> FileChange:
        request = messages.ChangeFileRequest(
            thread=thread_name(action.task.thread),
            task=task_name(action.task),
            action=action_name(action),
            path=path,
            old=old,
            new=new,
        )
        change = await self._connection.call(operations.CHANGE_FILE, request)
        return FileChange(ok=change.ok, status=change.status, diff=change.diff)

    async def keep_for_undo(self, task: TaskId, reach: Reach, is_manual: bool) -> bool:
        request = undo_messages.KeepRequest(
            thread=thread_name(task.parent or task.thread),
            task=task_name(task),
            folders=reach.folders,
            patterns=reach.patterns,
            sweeps=[undo_messages.Sweep(sweep.pattern, sweep.is_work_tree) for sweep in reach.sweeps],
            is_manual=is_manual,
            is_typed=reach.is_typed,
            is_team_host=self.is_team_host,
        )
        return await self._connection.call(operations.KEEP_FOR_UNDO, request, seconds=_COPYING_SECONDS)

    async def seal_changes(self, task: TaskId) -> None:
        request = undo_messages.TaskRequest(thread_name(task.thread), task_name(task))
        await self._connection.call(operations.SEAL_CHANGES, request, seconds=_COPYING_SECONDS)

    async def undo(self, task: TaskId, by: TaskId | None) -> UndoReport:
        request = undo_messages.UndoRequest(thread_name(task.thread), task_name(task), task_name(by) if by else None)
        report = await self._connection.call(operations.UNDO, request, seconds=_COPYING_SECONDS)
        self._last_shells.clear()  # It may have removed a thread's folder.
        return conversions.to_undo_report(report)

    async def stop(self, task: TaskId) -> StopReport:
        report = await self._connection.call(operations.STOP, messages.StopRequest(task_name(task)))
        return conversions.to_stop_report(report)

    async def reset(self) -> bool:
        if self.is_team_host:
            await self._connection.call(operations.CLEAR_STATE, None)
        await self._connection.remove()
        return not self.is_team_host

    async def stop_if_idle(self) -> bool:
        """Stops the sandbox, unless something is running in it. Returns whether it has stopped."""
        return await self._connection.stop_if_idle()

    async def close(self) -> None:
        await self._connection.close()

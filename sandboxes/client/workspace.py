"""Implements the core's `Workspace`."""

import asyncio
import hashlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from core.errors import SandboxError
from core.ports.workspace import Findings
from sandboxes.client.connection import Connection
from sandboxes.client.names import thread_name
from sandboxes.client.pipe import SshPipe
from sandboxes.client.transfer import Transfer
from sandboxes.remote import operations
from sandboxes.remote.workspace_messages import GuidanceRequest, SkillFile, SkillsRequest


class SshWorkspace:
    def __init__(self, connection: Connection, transfer: Transfer) -> None:
        self._connection = connection
        self._transfer = transfer
        self._copying = asyncio.Lock()

    async def find_guidance(self, thread: str, paths: Sequence[str], known: Sequence[str]) -> Findings:
        request = GuidanceRequest(thread_name(thread), paths, known)
        return Findings(*await self._connection.call(operations.FIND_GUIDANCE, request))

    async def copy_skills(self, files: Mapping[str, Path]) -> str:
        try:
            async with self._copying:
                return await self._copy(files)
        except OSError as error:
            raise SandboxError(f"{error.filename} can't be read: {error.strerror}.") from error

    async def open_pipe(self, command: str) -> SshPipe:
        environment = await self._connection.call(operations.NEW_ENVIRONMENT, None)
        return await SshPipe.open(await self._connection.link(), command, environment.variables)

    async def _copy(self, files: Mapping[str, Path]) -> str:
        request = await asyncio.to_thread(_describe, files)
        report = await self._connection.call(operations.COMPARE_SKILLS, request)
        stale = [path for path in report.stale if path in files]
        for path in stale:
            await self._transfer.write(f"{report.folder}/{path}", io.BytesIO(files[path].read_bytes()))
        if stale:  # This gives the new files their modes.
            await self._connection.call(operations.COMPARE_SKILLS, request)
        return report.folder


def _describe(files: Mapping[str, Path]) -> SkillsRequest:
    return SkillsRequest(
        [
            SkillFile(path, hashlib.sha256(file.read_bytes()).hexdigest(), bool(file.stat().st_mode & 0o100))
            for path, file in files.items()
        ]
    )

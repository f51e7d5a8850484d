"""Attaches the files that an answer points to. Each passes the same gate, limit and masker as a shared file."""

import asyncio
import posixpath

from core.agent.gate.judging import judge_in_sandbox
from core.agent.runtime import Runtime
from core.errors import SandboxError
from core.events import ActionEnded, Answered
from core.ports.sandbox import ActionId
from core.risk import policy
from core.text.file_links import FileLink, file_links
from core.thread.sharing import Sharing
from core.thread.task import Task
from core.tools.share_file import ShareFile
from core.values import LinkedFile

_MAX_FILES = 10


async def with_linked_files(runtime: Runtime, task: Task, answer: Answered) -> Answered:
    if "]" not in answer.text:  # Most answers need no parsing.
        return answer
    links = await asyncio.to_thread(file_links, answer.text)
    if not links:
        return answer
    attacher = _Attacher(runtime, task)
    try:
        await attacher.attach(links)
    except SandboxError as error:  # The answer is worth having without them.
        attacher.files.append(LinkedFile(path="", remark=f"Files that the answer points to are missing. {error}"))
    return answer.model_copy(update={"files": tuple(attacher.files)})


class _Attacher:
    def __init__(self, runtime: Runtime, task: Task) -> None:
        self.files: list[LinkedFile] = []
        self._runtime = runtime
        self._sandbox = runtime.sandbox
        self._sharing = Sharing(runtime.thread, runtime.sandbox, runtime.services.logs.masker)
        self._copies = ActionId(task.id, runtime.state.seq)  # The latest event is no action, so its id is free.
        results = [event for event in runtime.state.events[task.id.seq :] if isinstance(event, ActionEnded)]
        self._in_the_thread = [result.file for result in results if result.file]

    async def attach(self, links: list[FileLink]) -> None:
        for link in links:
            if not link.is_picture and await self._is_missing(link.path):  # It may mean a page of some site.
                continue
            if len(self.files) == _MAX_FILES:
                remark = f"{link.path} and any later files are not attached, since an answer takes {_MAX_FILES}."
                self.files.append(LinkedFile(path=link.path, remark=remark))
                return
            if file := await self._take(link.path):
                self.files.append(file)

    async def _is_missing(self, path: str) -> bool:
        name = path if "/" in path else f"./{path}"  # A bare name would be looked for on the PATH.
        shell = await self._sandbox.inspect(self._runtime.thread.id, [name])
        return shell.files[name].kind == "missing"

    async def _take(self, path: str) -> LinkedFile | None:
        """Returns None if this task has put the same file in the thread already."""
        if reason := await self._reason_to_ask(path):
            return LinkedFile(path=path, remark=f"{path} is not attached: {reason}. To share it takes approval.")
        share = await self._sharing.prepare(self._copies, path, takes_folders=False)
        if not share.file:
            return LinkedFile(path=path, remark=f"{path} is not attached: {share.problem}.")
        if any(
            (earlier.name, earlier.digest) == (share.file.name, share.file.digest) for earlier in self._in_the_thread
        ):
            return None
        self._in_the_thread.append(share.file)
        remark = f"In the copy of {path}, {share.changes}." if share.changes else ""
        return LinkedFile(path=path, file=share.file, remark=remark)

    async def _reason_to_ask(self, path: str) -> str | None:
        """An answer ends its task, so no card can be waited for. What would need one stays in the sandbox."""
        for each in dict.fromkeys([path, await self._real_path(path)]):
            if concern := await self._concern_about(each):
                return concern
        return None

    async def _real_path(self, path: str) -> str:
        """The gate goes by names, and a symbolic link may give a credentials file a harmless one."""
        shell = await self._sandbox.inspect(self._runtime.thread.id, [])
        whole = path if path.startswith("~") else posixpath.join(shell.folder, path)
        locations = await self._sandbox.locate([], [whole])
        return locations.real_paths[whole]

    async def _concern_about(self, path: str) -> str | None:
        settings = self._runtime.settings
        submission = ShareFile(path=path).submission
        judgement, _ = await judge_in_sandbox(submission, self._sandbox, self._runtime.thread.id, None)
        concerns = policy.concerns(judgement, settings.ask, settings.always_ask, settings.never_ask)
        return concerns[0].reason if concerns else None

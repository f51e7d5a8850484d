"""The files that the outbox posts: what the agent shares, pictures of the screen, whole outputs and exports."""

import asyncio
from collections.abc import Callable

from core.chat.outbound.poster import Poster
from core.errors import SandboxError
from core.events import ActionEnded, ExportRequested
from core.ports.chat import Chat
from core.ports.posts import File, Note, is_cut_short
from core.ports.sandbox import Sandbox
from core.store.posts import PostId
from core.text.masking.content import masked
from core.thread.log import ThreadLogs
from core.thread.parcel import open_parcel
from core.thread.state import ThreadState
from core.values import Frame, SharedFile, Thread, ThreadKind

_REFUSED = "The platform refused it. `shellhand doctor` checks the bot's rights."


class FilePoster:
    def __init__(self, chat: Chat, poster: Poster, logs: ThreadLogs, sandboxes: Callable[[str], Sandbox]) -> None:
        self._chat = chat
        self._poster = poster
        self._logs = logs
        self._sandboxes = sandboxes

    async def post_for_step(self, state: ThreadState, result: ActionEnded) -> None:
        thread = state.thread
        post_id = PostId(thread, result.seq, part=1)
        if result.file:
            await self.post_shared(post_id, result.file)
        elif result.screen and result.screen.is_full_screen and self._chat.shows_pictures:
            action = state.start_of(result)  # Waits in a row share one message, and so one picture.
            if not action.summary:
                await self._post_picture(PostId(thread, action.continues or action.seq, part=1), result.screen)
        elif thread.kind is ThreadKind.MANUAL and not result.screen and is_cut_short(result):
            output = await asyncio.to_thread(self._logs.masker.hide, result.output)
            await self._poster.post(post_id, File("output.txt", output.encode(), is_output=True))

    async def post_export(self, thread: Thread, request: ExportRequested) -> None:
        post_id = PostId(thread, request.seq)
        from core.reports.export.thread import export_thread  # It is slow to load, and seldom needed.

        data = await export_thread(self._logs.database, thread, request.format, self._logs.masker, until=request.at)
        if not data:
            await self._poster.post(post_id, Note("info", "There is nothing to export here. Send !export in a thread."))
            return
        await self.post_from_log(post_id, File(f"thread-{thread.id}.{request.format}", data))

    async def post_from_log(self, post_id: PostId, file: File) -> None:
        """Posts a file whose content an export has too."""
        advice = f"{_REFUSED} `shellhand export {post_id.thread.id}` saves it on the bot's machine."
        await self._post_or_explain(post_id, file, advice)

    async def post_shared(self, post_id: PostId, file: SharedFile) -> None:
        if await self._poster.ref_of(post_id):
            return
        try:
            async with open_parcel(file, self._sandboxes(post_id.thread.channel), self._logs.masker) as parcel:
                await self._post_or_explain(post_id, File(parcel.name, parcel.path, file.is_output), _REFUSED)
        except SandboxError as error:
            await self._explain(post_id, file.name, str(error))

    async def _post_picture(self, post_id: PostId, screen: Frame) -> None:
        from core.terminal.picture import picture  # It is slow to load, and seldom needed.

        if not await self._poster.ref_of(post_id):
            png = await asyncio.to_thread(picture, masked(screen, self._logs.masker.hide))
            await self._poster.post(post_id, File("screen.png", png))

    async def _post_or_explain(self, post_id: PostId, file: File, problem: str) -> None:
        posted = await self._poster.post(post_id, file)
        if not posted.ref:
            await self._explain(post_id, file.name, problem)

    async def _explain(self, post_id: PostId, name: str, problem: str) -> None:
        await self._poster.post(post_id.stand_in, Note("failed", f"{name} could not be uploaded. {problem}"))

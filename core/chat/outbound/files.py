"""The files that the outbox posts: what the agent shares, pictures of the screen, whole outputs and exports."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from core.chat.outbound.poster import Poster
from core.errors import SandboxError
from core.events import ActionEnded, ActionStarted, ExportRequested
from core.ports.chat import Chat
from core.ports.posts import File, Note, is_cut_short
from core.ports.sandbox import Sandbox
from core.reports.export import export
from core.store.deliveries import Deliveries, Slot
from core.store.threads import Threads
from core.terminal.picture import picture
from core.text.masking.files import mask_file
from core.values import Frame, SharedFile, Thread

_REFUSED = "The platform refused it. `shellhand doctor` checks the bot's rights."


class Files:
    def __init__(self, chat: Chat, poster: Poster, deliveries: Deliveries, sandboxes: Callable[[str], Sandbox]) -> None:
        self._chat, self._poster, self._deliveries, self._sandboxes = chat, poster, deliveries, sandboxes
        self._masker = deliveries.database.masker

    async def post_for(self, thread: Thread, result: ActionEnded) -> None:
        slot = Slot(thread, result.seq, part=1)
        if result.file:
            await self._post_shared(slot, result.file)
        elif result.screen and result.screen.is_full_screen and self._chat.shows_pictures:
            await self._post_picture(Slot(thread, result.action), result.screen)
        elif thread.parent and not result.screen and is_cut_short(result):  # A person asked for just this.
            await self._poster.post(slot, File("output.txt", result.output.encode()))

    async def post_export(self, thread: Thread, request: ExportRequested) -> None:
        slot, logs = Slot(thread, request.seq), await Threads(self._deliveries.database).with_asides(thread)
        if data := await asyncio.to_thread(export, thread, logs, request.format, self._masker, request.at):
            advice = f"{_REFUSED} `shellhand export {thread.id}` saves it on the bot's machine."
            await self._post_or_explain(slot, File(f"thread-{thread.id}.{request.format}", data), advice)
        else:
            await self._poster.post(slot, Note("info", "There is nothing to export here. Send !export in a thread."))

    async def _post_shared(self, slot: Slot, file: SharedFile) -> None:
        if await self._is_posted(slot):
            return
        try:
            data = await self._sandboxes(slot.thread.channel).read_file(file.copy_path)
        except SandboxError as error:
            await self._explain(slot, file.name, str(error))
            return
        safe = await asyncio.to_thread(mask_file, data, self._masker)
        await self._post_or_explain(slot, File(file.name, safe.data), _REFUSED)

    async def _post_picture(self, step: Slot, screen: Frame) -> None:
        action, _ = await self._deliveries.posted(step)
        assert isinstance(action, ActionStarted)
        slot = Slot(step.thread, action.continues or action.seq, part=1)  # A run of waits gets one picture.
        if not await self._is_posted(slot):
            await self._poster.post(slot, File("screen.png", await asyncio.to_thread(picture, screen)))

    async def _is_posted(self, slot: Slot) -> bool:
        return bool((await self._deliveries.posted(slot))[1])

    async def _post_or_explain(self, slot: Slot, file: File, problem: str) -> None:
        if not (await self._poster.post(slot, file))[0]:
            await self._explain(slot, file.name, problem)

    async def _explain(self, slot: Slot, name: str, problem: str) -> None:
        await self._poster.post(replace(slot, part=2), Note("failed", f"{name} could not be uploaded. {problem}"))

"""Puts the files that people attach into the sandbox, before the model hears of them."""

import re
import unicodedata

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from core.agent.failures import records_failures
from core.agent.runtime import Runtime
from core.errors import ChatError, ChatUnavailableError, PictureError, SandboxError
from core.events import FileReceived
from core.pictures.conversion import seems_visual
from core.ports.chat import Download
from core.thread.task import Task
from core.values import Attachment

MAX_BYTES = 50_000_000
_MAX_NAME_LENGTH = 60  # At four bytes a character, this is still within the 255 that a file system takes.


@records_failures
async def save_file(runtime: Runtime, _task: Task) -> None:
    message, attachment = runtime.state.unsaved_files[0]
    try:
        path, data = await _earlier_copy(runtime, attachment) or await _new_copy(runtime, attachment)
    except (ChatError, ChatUnavailableError, SandboxError) as error:
        problem = str(error).rstrip(".") + "."
        await runtime.log.append(FileReceived(message=message.seq, name=attachment.name, problem=problem))
        return
    visual = None
    flaw = None
    if seems_visual(attachment.name, data):
        try:
            visual = await runtime.gallery.add(data)
        except PictureError as error:
            flaw = str(error)
    received = FileReceived(message=message.seq, name=attachment.name, path=path, visual=visual, flaw=flaw)
    await runtime.log.append(received)


def upload_path(runtime: Runtime, name: str) -> str:
    return f"~/uploads/{runtime.thread.id}-{runtime.state.seq}/{safe_name(name)}"


def safe_name(name: str) -> str:
    """Returns a file name that needs no quoting, names no other folder, and can't be taken for an option."""
    base_name = re.split(r"[/\\]", name)[-1]
    # macOS writes an accent apart from its letter, but whoever types the name writes the two as one character.
    composed = unicodedata.normalize("NFC", base_name)
    safe = "".join(character if _is_safe(character) else "_" for character in composed[-_MAX_NAME_LENGTH:])
    return re.sub(r"^[.-]", "_", safe) or "file"


def _is_safe(character: str) -> bool:
    is_mark = unicodedata.category(character).startswith("M")  # Many scripts write their vowels as marks.
    return character.isalnum() or is_mark or character in "_.+-"


async def _earlier_copy(runtime: Runtime, attachment: Attachment) -> tuple[str, bytes] | None:
    """Returns the copy that this thread has saved before, with its path, unless it has gone or changed size."""
    path = runtime.state.saved_files.get(attachment.id or "")
    if not path:
        return None
    try:
        copy = await runtime.sandbox.read_file(path)
    except SandboxError:
        return None
    return (path, copy) if len(copy) == attachment.size else None


async def _new_copy(runtime: Runtime, attachment: Attachment) -> tuple[str, bytes]:
    if blob := attachment.blob:
        data = (await runtime.services.logs.database.run(lambda db: db.blobs.read(runtime.thread, [blob])))[blob]
    else:
        data = await _download(runtime.services.download, runtime.thread.platform, attachment)
    return await runtime.sandbox.write_file(upload_path(runtime, attachment.name), data), data


@retry(
    retry=retry_if_exception_type(ChatUnavailableError),
    wait=wait_chain(wait_fixed(0.5), wait_fixed(2), wait_fixed(5)),
    stop=stop_after_attempt(4),
    reraise=True,
)
async def _download(download: Download, platform: str, attachment: Attachment) -> bytes:
    too_large = ChatError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
    if attachment.size > MAX_BYTES:
        raise too_large
    data = bytearray()
    async with download(platform, attachment) as chunks:
        async for chunk in chunks:
            data += chunk
            if len(data) > MAX_BYTES:  # The platform's word on the size may be wrong.
                raise too_large
    return bytes(data)

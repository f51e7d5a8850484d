"""Putting the files that people attach into the sandbox, before the model hears of them."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial

from core.errors import ChatError, ChatUnavailableError, SandboxError
from core.events import FileReceived
from core.ports.chat import Download
from core.ports.sandbox import Sandbox
from core.thread.log import Log
from core.values import Attachment

MOST_BYTES = 50_000_000
_RETRY_SECONDS = (0.5, 2, 5)
_Opener = Callable[[], AbstractAsyncContextManager[AsyncIterator[bytes]]]


async def receive_file(log: Log, download: Download, sandbox: Sandbox) -> FileReceived:
    """Takes the next file that is waiting."""
    message, attachment = log.unsaved[0]
    outcome = {"message": message.seq, "name": attachment.name}
    try:
        data = await _download_patiently(partial(download, log.thread.platform, attachment), attachment)
        path = await sandbox.write_file(f"~/uploads/{log.thread.id}-{log.seq}/{safe_name(attachment.name)}", data)
    except (ChatError, ChatUnavailableError, SandboxError) as error:
        return FileReceived.model_validate({**outcome, "problem": f"{str(error).rstrip('.')}."})
    return FileReceived.model_validate({**outcome, "path": path})


def safe_name(name: str) -> str:
    """One that needs no quoting, names no other folder, and can't be taken for an option."""
    return re.sub(r"[^\w.+-]|^[.-]", "_", re.split(r"[/\\]", name)[-1][-60:]) or "file"


async def _download_patiently(download: _Opener, attachment: Attachment) -> bytes:
    for pause in _RETRY_SECONDS:
        with suppress(ChatUnavailableError):
            return await _download(download, attachment)
        await asyncio.sleep(pause)
    return await _download(download, attachment)


async def _download(download: _Opener, attachment: Attachment) -> bytes:
    too_large = ChatError(f"it is larger than the limit of {MOST_BYTES // 10**6} MB")
    if attachment.size > MOST_BYTES:
        raise too_large
    data = bytearray()
    async with download() as chunks:
        async for chunk in chunks:
            data += chunk
            if len(data) > MOST_BYTES:
                raise too_large
    return bytes(data)

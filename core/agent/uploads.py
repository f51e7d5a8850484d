"""Puts the files that people attach into the sandbox, before the model hears of them."""

import re

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from core.agent.failures import records_failures
from core.agent.runtime import Runtime
from core.errors import ChatError, ChatUnavailableError, SandboxError
from core.events import FileReceived
from core.ports.chat import Download
from core.thread.task import Task
from core.values import Attachment

MAX_BYTES = 50_000_000


@records_failures
async def save_file(runtime: Runtime, _task: Task) -> None:
    message, attachment = runtime.state.unsaved_files[0]
    folder = f"~/uploads/{runtime.thread.id}-{runtime.state.seq}"
    try:
        data = await _download(runtime.services.download, runtime.thread.platform, attachment)
        path = await runtime.sandbox.write_file(f"{folder}/{safe_name(attachment.name)}", data)
    except (ChatError, ChatUnavailableError, SandboxError) as error:
        problem = str(error).rstrip(".") + "."
        await runtime.log.append(FileReceived(message=message.seq, name=attachment.name, problem=problem))
    else:
        await runtime.log.append(FileReceived(message=message.seq, name=attachment.name, path=path))


def safe_name(name: str) -> str:
    """Returns a file name that needs no quoting, names no other folder, and can't be taken for an option."""
    base_name = re.split(r"[/\\]", name)[-1]
    return re.sub(r"[^\w.+-]|^[.-]", "_", base_name[-60:]) or "file"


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

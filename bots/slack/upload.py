"""Uploads a file to Slack as a stream. The SDK's own `files_upload_v2` reads all of it into memory."""

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import slack_errors
from bots.slack.conversations import channel_id
from core.errors import ChatError
from core.ports.posts import File
from core.values import Thread

_LEAST_SECONDS = 30
_SLOWEST_BYTES_A_SECOND = 100_000


async def upload(client: AsyncWebClient, thread: Thread, file: File) -> str:
    """Returns the file's id as the post's ref, since Slack posts the message later and does not give its ts."""
    assert client.session
    timeout = aiohttp.ClientTimeout(total=_LEAST_SECONDS + file.size / _SLOWEST_BYTES_A_SECOND)
    with slack_errors(), file.open() as content:
        place = await client.files_getUploadURLExternal(filename=file.name, length=file.size)
        async with client.session.post(place["upload_url"], data=content, timeout=timeout) as response:
            if not response.ok:
                raise ChatError(f"the host that stores Slack's files refused it (HTTP {response.status})")
        await client.files_completeUploadExternal(
            files=[{"id": place["file_id"], "title": file.name}],
            channel_id=channel_id(thread.channel),
            thread_ts=thread.ref,
        )
    return str(place["file_id"])

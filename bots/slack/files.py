"""Downloads the files that people attach on Slack."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from yarl import URL

from bots.downloads import download
from bots.slack.reading.blocks import Node
from bots.slack.reading.shared_files import address_of, why_missing, why_refused
from core.errors import ChatError
from core.values import Attachment

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "files.slack-gov.com")
_API_HOSTS = ("slack.com", "www.slack.com", "slack-gov.com")


@asynccontextmanager
async def fetch(token: str, api_url: str, attachment: Attachment) -> AsyncIterator[AsyncIterator[bytes]]:
    address = attachment.url or await _look_up(token, api_url, attachment)
    # A stand-in for Slack serves its files itself. Slack's own API would take a download with the token for a call.
    stand_in = f"https://{_FILE_HOSTS[0]}" if URL(api_url).host in _API_HOSTS else api_url
    async with download(address, _FILE_HOSTS, stand_in, {"Authorization": f"Bearer {token}"}) as response:
        is_page = response.content_type == "text/html" and response.content_length != attachment.size
        if is_page and not attachment.name.lower().endswith((".html", ".htm")):
            raise ChatError("Slack sent its sign-in page instead. The app needs the files:read scope")
        yield response.content.iter_chunked(2**16)


async def _look_up(token: str, api_url: str, attachment: Attachment) -> str:
    """Slack did not say where the file is when its message was read."""
    # The console need not load the SDK.
    from bots.slack.api import NotSlackError, SlackRefusedError, slack_errors, web_client

    try:
        async with web_client(token, api_url) as client:
            with slack_errors():
                file: Node = (await client.files_info(file=attachment.id or "")).get("file", {})
    except SlackRefusedError as error:
        raise ChatError(why_refused(error.code)) from error
    except NotSlackError as error:
        if error.status == HTTPStatus.NOT_FOUND:  # A proxy may not pass that method on, so a wait would not help.
            raise ChatError(str(error)) from error
        raise
    if reason := why_missing(file):
        raise ChatError(reason)
    if not address_of(file):
        raise ChatError("Slack offers no download of it")
    return address_of(file)

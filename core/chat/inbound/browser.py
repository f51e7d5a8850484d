"""`!terminal` and `!preview`. The outbox makes the link, so that no event holds it."""

import re

from core.chat.inbound.manual_commands import as_typed
from core.chat.inbound.request import CommandRequest
from core.events import Event, LinkRequested, Notice
from core.values import is_console

PREVIEW_USAGE = "Say which port the sandbox's web server has, as in: !preview 3000"
_PORT = re.compile(r"(?:port |(?:http://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)?:)?([0-9]{1,5})[/.]?", re.IGNORECASE)
_MAX_PORT = 65535


async def terminal(request: CommandRequest) -> Event:
    return _link_to(request, port=None)


async def preview(request: CommandRequest) -> Event:
    found = _PORT.fullmatch(as_typed(request.argument).strip())
    if not found or not 0 < int(found[1]) <= _MAX_PORT:
        return Notice(text=PREVIEW_USAGE)
    return _link_to(request, int(found[1]))


def _link_to(request: CommandRequest, port: int | None) -> Event:
    if is_console(request.channel):
        why = "Links come from `shellhand serve`, in Slack or Discord, since a console serves no pages."
        return Notice(text=f"{why} `shellhand attach {request.channel}` joins this terminal.")
    return LinkRequested(by=request.author, port=port, in_thread=request.message.in_thread)

"""Decodes the tokens in a message's text, such as `<@123>`, into what Discord shows in their place."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

_CODE = r"```.*?```|``.+?``|`[^`]+`"
# Discord's client makes these tokens out of what was typed: @ann, #general, :party: and /deploy.
_MADE_BY_CLIENT = r"<(?P<sigil>@[!&]?|#)(?P<id>\d{1,20})>|<a?(?P<name>:\w+:|/[\w -]+(?=:)):?\d+>"
_URL = r"<(?P<url>https?://[^\s<>]+)>"
_TIME = r"<t:(?P<seconds>-?\d{1,11})(?::[tTdDfFsSR])?>"
_PAGE = r"<id:(?P<page>[\w-]+)(?::\d+)?>"
# Code and escaped brackets are matched first, so that they are left as they are.
_IN_PROSE = re.compile(rf"{_CODE}|\\<|{_MADE_BY_CLIENT}|{_URL}|{_TIME}|{_PAGE}", re.DOTALL)
# Brackets around a whole word can only be there to keep Discord from previewing it, as no shell would take them.
_IN_COMMAND = re.compile(rf"{_CODE}|{_MADE_BY_CLIENT}|(?<!\S){_URL}(?!\S)", re.DOTALL)
_QUOTED = re.compile(rf"{_CODE}|\\<|^ *>>> .*|^ *> [^\n]*", re.DOTALL | re.MULTILINE)
_PAGES = {"customize": "Channels & Roles", "browse": "Browse Channels", "guide": "Server Guide"}


def decode(text: str, names: Mapping[int, str]) -> str:
    return _IN_PROSE.sub(lambda token: _as_shown(token, names), text)


def decode_command(text: str, names: Mapping[int, str]) -> str:
    """Undoes only what Discord did to the text, so that a command runs as it was typed."""
    return _IN_COMMAND.sub(lambda token: _as_shown(token, names), text)


def mentioned(text: str) -> dict[int, str]:
    """Maps each id that the text mentions to its sigil: `@` for a user, `@&` for a role and `#` for a channel."""
    return {int(token["id"]): token["sigil"].rstrip("!") for token in _IN_PROSE.finditer(text) if token["id"]}


def own_words(text: str) -> str:
    """Returns the text without its block quotes and code, where a mention addresses nobody."""
    return _QUOTED.sub(" ", text)


def time_text(moment: datetime) -> str:
    """Each reader sees a time in their own zone, which a bot is not told."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _as_shown(token: re.Match[str], names: Mapping[int, str]) -> str:
    match token.groupdict():
        case {"sigil": str(sigil), "id": str(number)} if int(number) in names:
            return sigil[0] + names[int(number)]
        case {"name": str(text)} | {"url": str(text)}:
            return text
        case {"seconds": str(seconds)} if int(seconds) >= 0:
            return time_text(datetime.fromtimestamp(int(seconds), UTC))
        case {"page": str(page)}:
            return f"#{_PAGES.get(page, page)}"
    return token[0]

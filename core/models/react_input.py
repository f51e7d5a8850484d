"""Finds where an action's input ends in a ReAct reply, and turns that input into the tool's JSON arguments."""

import json
import re
from collections.abc import Iterable
from itertools import islice

from core.models.calls import first_argument
from core.models.unfinished import is_unfinished
from core.ports.model import ToolSpec

FENCE = re.compile(r"(?P<backticks>`{3,})(?:(?P<language>[\w+-]*)[ \t]*\n)?")
# Few spellings of a label end an input, since a heredoc or a program may well have a line such as `action: deploy`.
_END_LABEL = re.compile(
    r"^(?:\*\*|__)?(?:(?i:observation|thought|final[ _]answer)|Action|Question)(?: ?\d+)?[*_]{0,2} ?:", re.MULTILINE
)
# An answer may have any label, as a quiz or a report does. Only a whole made-up exchange after it is no part of it.
_MADE_UP_EXCHANGE = re.compile(
    r"^(?:Question|Observation):.*\n+(?:Thought:.*\n+)?(?:Action:.*\nInput|Final answer):", re.MULTILINE
)
_JSON_OBJECT_START = re.compile(r'\s*\{\s*["}]')
_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|'[^']*'")
_MAX_CANDIDATES = 200


class TruncatedInputError(Exception):
    """The reply holds only a part of the action's input."""


def parse_input(tool: ToolSpec, text: str, is_cut_off: bool) -> str:
    """Returns the tool's arguments as JSON. `text` runs from the start of the input to the end of the reply."""
    fence = FENCE.match(text)
    body = text[fence.end() :] if fence else text
    if _JSON_OBJECT_START.match(body):
        return _leading_json(body)
    if tool.ends_task and not fence:
        return json.dumps({first_argument(tool): _unquoted(answer_in(text))})
    if not fence:
        return json.dumps({first_argument(tool): _bare_input(tool, text, is_cut_off)})
    arguments = {first_argument(tool): _fenced_input(tool, body, fence["backticks"], is_cut_off)}
    if fence["language"] and tool.syntax == "program":
        arguments["language"] = fence["language"]
    return json.dumps(arguments)


def answer_in(text: str) -> str:
    """`text` runs from the start of the answer to the end of the reply."""
    return _MADE_UP_EXCHANGE.split(text, maxsplit=1)[0].strip()


def text_before_label(text: str) -> str:
    """Returns the text up to the first label that can end an input."""
    return _END_LABEL.split(text, maxsplit=1)[0].strip()


def _leading_json(text: str) -> str:
    try:
        arguments, _ = json.JSONDecoder(strict=False).raw_decode(text.lstrip())
        return json.dumps(arguments)
    except (ValueError, RecursionError):
        return text_before_label(text)  # The model will be told that this is not JSON.


def _fenced_input(tool: ToolSpec, body: str, backticks: str, is_cut_off: bool) -> str:
    closers = list(re.finditer(rf"(?m)^[ \t]*{backticks}[ \t]*$", body))
    if not closers and not is_cut_off:  # Only then can a fence in the middle of a line close the block.
        closers = list(re.finditer(rf"{backticks}(?!`)", body))[-1:]
    return _first_complete(tool, (body[: closer.start()].removesuffix("\n") for closer in closers))


def _bare_input(tool: ToolSpec, text: str, is_cut_off: bool) -> str:
    labels = list(_END_LABEL.finditer(text))
    if tool.syntax == "program":  # In a program, `thought: str` declares a variable.
        labels = [label for label in labels if not label[0].islower()]
    ends = [label.start() for label in labels]
    if not is_cut_off:
        ends.append(len(text))
    value = _first_complete(tool, (text[:end].strip() for end in ends))
    if keyword := re.fullmatch(rf"{first_argument(tool)} ?= ?(\"[^\"]*\"|'[^']*')", value):
        value = keyword[1]
    return _unquoted(value)


def _unquoted(value: str) -> str:
    return value[1:-1] if _QUOTED.fullmatch(value) else value


def _first_complete(tool: ToolSpec, candidates: Iterable[str]) -> str:
    """Returns the shortest complete input. A label or a fence inside a heredoc or a quote is a part of the command."""
    texts = list(islice(candidates, _MAX_CANDIDATES))
    for text in texts:
        if _is_complete(tool, text):
            return text
    if tool.syntax == "program" and texts:  # If a string really is open, the interpreter runs none of the program.
        return texts[-1]
    raise TruncatedInputError


def _is_complete(tool: ToolSpec, text: str) -> bool:
    match tool.syntax:
        case "program":
            return not any(text.count(quote) % 2 for quote in ('"""', "'''", "`"))
        case "shell":
            return not is_unfinished(text)
        case "keystrokes":  # A lone quote is a fine thing to type, so only a heredoc is checked.
            types_heredoc = "<<" in text and "\n" in text
            return not (types_heredoc and is_unfinished(text))
        case "text":
            return True

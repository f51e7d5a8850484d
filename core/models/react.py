"""Reading a reply in the ReAct text format, as small models really write it."""

import json
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from core.events import Reply
from core.models.thoughts import without_thinking
from core.models.unfinished import is_unfinished
from core.ports.model import ToolSpec
from core.values import Call

_ALIASES = {"shell": "run", "bash": "run", "googlesearch": "search", "websearch": "search", "finalanswer": "done"}
_LABEL = re.compile(
    r"^[ \t#>*_-]{0,8}(thought|action[ _]input|action|input|observation|final[ _]answer|question)(?: ?\d+)?[*_]{0,2} ?:"
    r"(?:\*\*|__)?[ \t]*",
    re.IGNORECASE | re.MULTILINE,
)
# Stricter, since a heredoc or a program may well have a line such as `action: deploy`.
_END_OF_INPUT = re.compile(
    r"^(?:\*\*|__)?(?:(?i:observation|thought|final[ _]answer)|Action|Question)(?: ?\d+)?[*_]{0,2} ?:", re.MULTILINE
)
_FENCED = re.compile(r"(`{3,})(?:([\w+-]*)[ \t]*\n)?(.*?)\n?\1(?!`)", re.DOTALL)
_FENCE = re.compile(r"(`{3,})(?:([\w+-]*)[ \t]*\n)?")
_NAME = re.compile(r"[`*'\"\[]*([A-Za-z_][\w-]*)(?:`(?!``)|[*'\"\]])*[ \t]*:?")
_CALL = re.compile(r"[`*'\"\[]*([A-Za-z_][\w-]*)[`*'\"\]]*[ \t]*(?:\((.*)\)|\[(.*)\])", re.DOTALL)
_MOST_ENDS = 200
_NO_ACTION = re.compile(r"(?:none|n/?a|no action.*|-)?\.?", re.IGNORECASE)


class _BrokenOffError(Exception):
    """Only a part of the action is there."""


def read_react(text: str, tools: Sequence[ToolSpec], *, is_cut_off: bool = False) -> Reply:
    """The first action, or else the answer. All that follows an action is made up, and is dropped."""
    if (said := without_thinking(text)) is None:
        return Reply(cut_off=True)
    try:
        reply = _read(said.strip(), _Reading(tools, is_cut_off))
    except _BrokenOffError:
        return Reply(cut_off=True)
    has_whole_action = any(call.name != "done" for call in reply.calls)
    return Reply(cut_off=True) if is_cut_off and not has_whole_action else reply


def first_argument(tool: ToolSpec) -> str:
    return str(tool.parameters["required"][0])


@dataclass(frozen=True)
class _Reading:
    tools: Sequence[ToolSpec]
    is_cut_off: bool  # Its last words are then no end of anything.


def _read(text: str, reading: _Reading) -> Reply:
    if (whole := _FENCED.fullmatch(text)) and _LABEL.match(whole[3]):
        text = whole[3]
    labels = list(_LABEL.finditer(text))
    thought = text[: labels[0].start()].strip() if labels else ""
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        kind, words = label[1].lower(), text[label.end() : following and following.start()].strip()
        if kind == "thought":
            thought = words
        elif kind.startswith("final") and (answer := text[label.end() :].strip()):
            return _reply(thought, "done", json.dumps({"answer": answer.partition("\nQuestion:")[0].strip()}))
        elif kind == "action" and (inline := re.match(r"(?is)final answer:\s*(\S.*)", text[label.end() :])):
            return _reply(thought, "done", json.dumps({"answer": inline[1]}))
        elif kind == "action" and not _NO_ACTION.fullmatch(words):
            is_in_its_input = "<<" in words or "```" in words or (":" in words and is_unfinished(words))
            has_input = following and following[1].lower().endswith("input") and not is_in_its_input
            given = text[following.end() :] if following and has_input else None
            return _action(thought, text[label.end() :].lstrip(), given, reading)
        elif kind == "observation":
            break
    if labels and labels[-1][1].lower() == "thought" and (short := re.search(r"(?ms)^Answer:\s*(\S.*)", text)):
        return _reply(thought.partition("\nAnswer:")[0], "done", json.dumps({"answer": short[1]}))
    is_plain_answer = not any(label[1].lower() in ("thought", "observation") or label.start() == 0 for label in labels)
    return Reply(text=text) if is_plain_answer else Reply()


def _action(thought: str, action: str, given: str | None, reading: _Reading) -> Reply:
    by_name = {_key(tool.name): tool for tool in reading.tools}
    by_name |= {alias: by_name[name] for alias, name in _ALIASES.items() if name in by_name}
    line = action.partition("\n")[0].strip()
    if given is not None and ":" in line and _NO_ACTION.fullmatch(_up_to_a_label(given)):
        action, given = f"{line}\nObservation:", None
    if given is not None:  # The line may be a whole sentence. One that names two tools is sent back.
        named = {by_name[key].name for key in map(_key, re.findall(r"\w+", line)) if key in by_name}
        tool = by_name.get(_key(line.partition(":")[0])) or (by_name[_key(named.pop())] if len(named) == 1 else None)
    elif (call := _CALL.fullmatch(_up_to_a_label(action))) and not is_unfinished(call[call.lastindex or 0]):
        tool, given = by_name.get(_key(call[1])), f"{call[call.lastindex or 0]}\nObservation:"
    else:
        name = _NAME.match(action)
        tool, given = (by_name.get(_key(name[1])), action[name.end() :]) if name else (None, "")
    if not tool:
        return _reply(thought, line[:80], "{}")
    return _reply(thought, tool.name, _arguments(tool, given.strip(), reading.is_cut_off))


def _arguments(tool: ToolSpec, given: str, is_cut_off: bool) -> str:
    fence = _FENCE.match(given)
    if re.match(r'\s*\{\s*["}]', source := given[fence.end() :] if fence else given):
        try:
            return json.dumps(json.JSONDecoder(strict=False).raw_decode(source.lstrip())[0])
        except (ValueError, RecursionError):
            return _up_to_a_label(source)  # The model is told that it is not JSON.
    if fence:
        ends = [found.start() for found in re.finditer(rf"(?m)^[ \t]*{fence[1]}[ \t]*$", source)]
        if not ends and not is_cut_off:  # Only then does a fence within a line close the block.
            ends = [found.start() for found in re.finditer(rf"{fence[1]}(?!`)", source)][-1:]
        text = _first_whole(tool, (source[:end].removesuffix("\n") for end in ends))
        language = {"language": fence[2]} if fence[2] and tool.name == "run_code" else {}
        return json.dumps({first_argument(tool): text, **language})
    # In a program, `thought: str` declares a variable.
    labels = [label for label in _END_OF_INPUT.finditer(given) if tool.name != "run_code" or not label[0].islower()]
    ends = [label.start() for label in labels] + [len(given)] * (not is_cut_off)
    text = _first_whole(tool, (given[:end].strip() for end in ends))
    if keyword := re.fullmatch(rf"{first_argument(tool)} ?= ?(\"[^\"]*\"|'[^']*')", text):
        text = keyword[1]
    if quoted := re.fullmatch(r"`([^`]*)`|\"([^\"]*)\"|'([^']*)'", text):
        text = quoted[quoted.lastindex or 0]
    return json.dumps({first_argument(tool): text})


def _first_whole(tool: ToolSpec, candidates: Iterable[str]) -> str:
    """A label or a fence inside a heredoc or a quote is a part of the command."""
    texts = list(islice(candidates, _MOST_ENDS))
    for text in texts:
        if _is_whole(tool, text):
            return text
    if tool.name == "run_code" and texts:  # If a string really is open, its interpreter runs none of it.
        return texts[-1]
    raise _BrokenOffError


def _is_whole(tool: ToolSpec, text: str) -> bool:
    if tool.name == "run_code":
        return not any(text.count(quote) % 2 for quote in ('"""', "'''", "`"))
    is_shell = tool.name == "run" or (tool.name == "keys" and "<<" in text and "\n" in text)
    return not (is_shell and is_unfinished(text))


def _up_to_a_label(text: str) -> str:
    label = _END_OF_INPUT.search(text)
    return text[: label and label.start()].strip()


def _key(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def _reply(thought: str, name: str, arguments: str) -> Reply:
    return Reply(text=thought, calls=(Call(id=f"call_{secrets.token_hex(8)}", name=name, arguments=arguments),))

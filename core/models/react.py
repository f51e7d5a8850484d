"""Reading a reply in the ReAct text format, as small models really write it."""

import json
import re
import secrets
from collections.abc import Sequence

from core.events import Call, Reply
from core.ports import ToolSpec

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
_THINKING = re.compile(r"\A(?:\s*<think>.*?|(?:(?!Action:).)*?)</think>", re.DOTALL)
_FENCED = re.compile(r"(`{3,})(?:([\w+-]*)[ \t]*\n)?(.*?)\n?\1(?!`)", re.DOTALL)
_NAME_THEN_INPUT = re.compile(r"[`*'\"\[]*([A-Za-z_][\w-]*)[`*'\"\]]*[ \t]*(?:\((.*)\)|\[(.*)\]|:?(.*))", re.DOTALL)
_NO_ACTION = re.compile(r"(?:none|n/?a|no action.*|-)?\.?", re.IGNORECASE)


def read_react(text: str, tools: Sequence[ToolSpec]) -> Reply:
    """The first action, or else the answer. All that follows an action is made up, and is dropped."""
    text = _THINKING.sub("", text).strip()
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
            has_input = following and following[1].lower().endswith("input")
            return _action(
                thought,
                text[label.end() :].lstrip(),
                text[following.end() :] if following and has_input else None,
                tools,
            )
        elif kind == "observation":
            break
    if labels and labels[-1][1].lower() == "thought" and (short := re.search(r"(?ms)^Answer:\s*(\S.*)", text)):
        return _reply(thought.partition("\nAnswer:")[0], "done", json.dumps({"answer": short[1]}))
    is_plain_answer = not any(label[1].lower() in ("thought", "observation") or label.start() == 0 for label in labels)
    return Reply(text=text) if is_plain_answer else Reply()


def first_argument(tool: ToolSpec) -> str:
    return str(tool.parameters["required"][0])


def _action(thought: str, action: str, given: str | None, tools: Sequence[ToolSpec]) -> Reply:
    by_name = {_key(tool.name): tool for tool in tools}
    by_name |= {alias: by_name[name] for alias, name in _ALIASES.items() if name in by_name}
    line = action.partition("\n")[0].strip()
    if given is not None and ":" in line and _NO_ACTION.fullmatch(_up_to_a_label(given)):
        action, given = line, None
    if given is not None:  # The line may be a whole sentence. One that names two tools is sent back.
        named = {by_name[key].name for key in map(_key, re.findall(r"\w+", line)) if key in by_name}
        tool = by_name.get(_key(line.partition(":")[0])) or (by_name[_key(named.pop())] if len(named) == 1 else None)
    else:
        found = _NAME_THEN_INPUT.fullmatch(
            action if "```" in action.partition("\nObservation")[0] else _up_to_a_label(action)
        )
        tool, given = (by_name.get(_key(found[1])), found[found.lastindex or 0]) if found else (None, "")
    if not tool:
        return _reply(thought, line[:80], "{}")
    return _reply(thought, tool.name, _arguments(tool, given.strip()))


def _arguments(tool: ToolSpec, given: str) -> str:
    fenced = _FENCED.match(given)
    text = fenced[3] if fenced else _up_to_a_label(given)
    if re.match(r'\{\s*["}]', source := text if fenced else given):
        try:
            return json.dumps(json.JSONDecoder(strict=False).raw_decode(source)[0])
        except (ValueError, RecursionError):
            return text  # The model is told that it is not JSON.
    if not fenced and (keyword := re.fullmatch(rf"{first_argument(tool)} ?= ?(\"[^\"]*\"|'[^']*')", text)):
        text = keyword[1]
    if not fenced and (quoted := re.fullmatch(r"`([^`]*)`|\"([^\"]*)\"|'([^']*)'", text)):
        text = quoted[quoted.lastindex or 0]
    language = {"language": fenced[2]} if fenced and fenced[2] and tool.name == "run_code" else {}
    return json.dumps({first_argument(tool): text, **language})


def _up_to_a_label(text: str) -> str:
    label = _END_OF_INPUT.search(text)
    return text[: label and label.start()].strip()


def _key(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def _reply(thought: str, name: str, arguments: str) -> Reply:
    return Reply(text=thought, calls=(Call(id=f"call_{secrets.token_hex(8)}", name=name, arguments=arguments),))

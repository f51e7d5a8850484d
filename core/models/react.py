"""Parses a reply in the ReAct text format, with the slips that small models really make."""

import json
import re
from collections.abc import Sequence

from core.events import Reply
from core.models.calls import final_tool, first_argument, new_call
from core.models.react_input import FENCE, TruncatedInputError, answer_in, parse_input, text_before_label
from core.models.thoughts import without_thinking
from core.models.unfinished import is_unfinished
from core.ports.model import ToolSpec

_LABEL = re.compile(
    r"^[ \t#>*_-]{0,8}(thought|action[ _]input|action|input|observation|final[ _]answer|question)(?: ?\d+)?[*_]{0,2} ?:"
    r"(?:\*\*|__)?[ \t]*",
    re.IGNORECASE | re.MULTILINE,
)
_CODE_BLOCK = re.compile(rf"{FENCE.pattern}(?P<body>.*?)\n?\1(?!`)", re.DOTALL)
_TOOL_NAME = re.compile(r"[`*'\"\[]*([A-Za-z_][\w-]*)(?:`(?!``)|[*'\"\]])*[ \t]*:?")
_FUNCTION_CALL = re.compile(r"[`*'\"\[]*([A-Za-z_][\w-]*)[`*'\"\]]*[ \t]*(?:\((.*)\)|\[(.*)\])", re.DOTALL)
_NO_ACTION = re.compile(r"(?:none|n/?a|no action.*|-)?\.?", re.IGNORECASE)
_ANSWER_AS_ACTION = re.compile(r"final answer:\s*(\S.*)", re.IGNORECASE | re.DOTALL)
_SHORT_ANSWER_LABEL = re.compile(r"^Answer:\s*(\S.*)", re.MULTILINE | re.DOTALL)
_MAX_UNKNOWN_NAME_LENGTH = 80


def read_react(text: str, tools: Sequence[ToolSpec], *, is_cut_off: bool = False) -> Reply:
    """Returns the first action, or else the answer. The model made up whatever follows an action, so that is dropped.

    `is_cut_off` says that the server ended the reply early, so its last words may be half of a command.
    """
    said = without_thinking(text)
    if said is None:
        return Reply(cut_off=True)
    try:
        reply = _Parser(tools, is_cut_off).parse(said.strip())
    except TruncatedInputError:
        return Reply(cut_off=True)
    final_names = {tool.name for tool in tools if tool.ends_task}
    has_action = any(call.name not in final_names for call in reply.calls)
    return Reply(cut_off=True) if is_cut_off and not has_action else reply


class _Parser:
    def __init__(self, tools: Sequence[ToolSpec], is_cut_off: bool) -> None:
        self._tools_by_name = {_normalize(name): tool for tool in tools for name in (tool.name, *tool.aliases)}
        self._final_tool = final_tool(tools)
        self._is_cut_off = is_cut_off

    def parse(self, text: str) -> Reply:
        text = _without_outer_fence(text)
        labels = list(_LABEL.finditer(text))
        if not labels:
            return Reply(text=text)
        thought = text[: labels[0].start()].strip()
        for label, next_label in zip(labels, [*labels[1:], None], strict=True):
            kind = label[1].lower()
            rest = text[label.end() :]
            section = text[label.end() : next_label.start() if next_label else None].strip()
            if kind == "thought":
                thought = section
            elif kind == "observation":
                break
            elif kind.startswith("final") and rest.strip():
                return self._answer(thought, answer_in(rest))
            elif kind == "action":
                if answer := _ANSWER_AS_ACTION.match(rest):
                    return self._answer(thought, answer[1])
                if not _NO_ACTION.fullmatch(section):
                    return self._action(thought, rest.lstrip(), _labelled_input(section, next_label))
        return self._reply_without_action(text, labels, thought)

    def _reply_without_action(self, text: str, labels: list[re.Match[str]], thought: str) -> Reply:
        kinds = [label[1].lower() for label in labels]
        answer = _SHORT_ANSWER_LABEL.search(text)
        if answer and kinds[-1] == "thought":
            return self._answer(thought.partition("\nAnswer:")[0], answer[1])
        # An answer in plain words may happen to have a line such as `Input: a file`.
        is_plain_answer = labels[0].start() > 0 and "thought" not in kinds and "observation" not in kinds
        return Reply(text=text) if is_plain_answer else Reply()

    def _answer(self, thought: str, answer: str) -> Reply:
        if not self._final_tool:
            return Reply(text=answer)
        arguments = json.dumps({first_argument(self._final_tool): answer})
        return Reply(text=thought, calls=(new_call(self._final_tool.name, arguments),))

    def _action(self, thought: str, action: str, labelled_input: str | None) -> Reply:
        """`action` is all the text after the Action label, and `labelled_input` is all after the Input label."""
        line = action.partition("\n")[0].strip()
        if labelled_input is None:
            tool, tool_input = self._split_inline_action(action)
        elif ":" in line and _NO_ACTION.fullmatch(text_before_label(labelled_input)):  # `shell: ls`, `Input: none`.
            tool, tool_input = self._split_inline_action(_mark_complete(line))
        else:
            tool = self._find_tool_in_line(line)
            tool_input = labelled_input
        if tool:
            call = new_call(tool.name, parse_input(tool, tool_input.strip(), self._is_cut_off))
        else:  # The model will be told that there is no such tool.
            call = new_call(line[:_MAX_UNKNOWN_NAME_LENGTH], "{}")
        return Reply(text=thought, calls=(call,))

    def _split_inline_action(self, action: str) -> tuple[ToolSpec | None, str]:
        """Returns the tool and the input of an action such as `shell(ls)` or `shell: ls`."""
        if call := _FUNCTION_CALL.fullmatch(text_before_label(action)):
            argument = call[2] or call[3] or ""
            if not is_unfinished(argument):
                return self._find_tool(call[1]), _mark_complete(argument)
        if name := _TOOL_NAME.match(action):
            return self._find_tool(name[1]), action[name.end() :]
        return None, ""

    def _find_tool_in_line(self, line: str) -> ToolSpec | None:
        """The line may be a whole sentence. If that mentions two tools, neither is picked."""
        if tool := self._find_tool(line.partition(":")[0]):
            return tool
        candidates = map(self._find_tool, re.findall(r"\w+", line))
        mentioned = {tool.name: tool for tool in candidates if tool}
        return next(iter(mentioned.values())) if len(mentioned) == 1 else None

    def _find_tool(self, name: str) -> ToolSpec | None:
        return self._tools_by_name.get(_normalize(name))


def _without_outer_fence(text: str) -> str:
    """Some models put their whole reply in a code block."""
    block = _CODE_BLOCK.fullmatch(text)
    return block["body"] if block and _LABEL.match(block["body"]) else text


def _labelled_input(action: str, next_label: re.Match[str] | None) -> str | None:
    """Returns all the text after the action's Input label, or None if the action has no such label."""
    if not next_label or not next_label[1].lower().endswith("input"):
        return None
    is_inside_command = "<<" in action or "```" in action or (":" in action and is_unfinished(action))
    return None if is_inside_command else next_label.string[next_label.end() :]


def _mark_complete(tool_input: str) -> str:
    """Ends the input with a label, so that it counts as complete even in a reply that was cut off."""
    return f"{tool_input}\nObservation:"


def _normalize(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())

"""Talks to a model that has no tool calling, in the ReAct text format over Chat Completions."""

import json
from collections.abc import Iterator, Sequence
from importlib.resources import files

import openai
from openai.types.chat import ChatCompletion

from core.events import Reply
from core.models.api import with_retries
from core.models.calls import first_argument
from core.models.chat_completions import read_completion
from core.models.react import read_react
from core.models.thoughts import has_thinking
from core.ports.model import ANSWER_DELIVERED, Request, ToolSpec, Turn, UserTurn
from core.values import Call

_FORMAT = files(__package__).joinpath("text.md").read_text("utf-8").strip()
_STOP = "\nObservation:"


class TextModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._client = client
        self.name = name
        # A stop sequence saves the tokens of made-up results, but it also cuts a thought or a command that has that
        # word. So it is sent only to a model that makes results up, and only until it has done harm once.
        self._makes_up_results = False
        self._may_use_stop = True
        self._thinks_aloud = False

    async def reply(self, request: Request) -> Reply:
        uses_stop = self._makes_up_results and self._may_use_stop
        completion = await with_retries(lambda: self._send(_to_messages(request), uses_stop))
        reply = read_completion(completion)
        if reply.calls:
            return reply
        message = completion.choices[0].message
        text = message.content or ""
        if reply.cut_off and self._thinks_aloud and not has_thinking(text):
            return reply  # All of the text may be reasoning whose closing tag had not come yet.
        self._thinks_aloud |= has_thinking(text)
        parsed = read_react(text, request.tools, is_cut_off=reply.cut_off)
        is_unusable = parsed.cut_off or not (parsed.calls or parsed.text)
        self._makes_up_results |= _STOP in text
        if self._thinks_aloud or getattr(message, "reasoning_content", None) or (uses_stop and is_unusable):
            self._may_use_stop = False
        if uses_stop and is_unusable:
            return Reply(cut_off=True, usage=reply.usage)  # The loop asks again.
        return parsed.model_copy(update={"usage": reply.usage})

    async def _send(self, messages: list[dict[str, str]], uses_stop: bool) -> ChatCompletion:
        try:
            return await self._client.chat.completions.create(
                model=self.name,
                messages=(),
                stop=[_STOP] if uses_stop else openai.omit,
                extra_body={"messages": messages},
            )
        except openai.BadRequestError as error:
            if not self._may_use_stop or "stop" not in error.message:
                raise
            self._may_use_stop = False  # Reasoning models refuse a stop sequence.
            return await self._send(messages, uses_stop=False)


def _to_messages(request: Request) -> list[dict[str, str]]:
    """Joins neighbouring messages of one role, since many chat templates demand that roles alternate."""
    instructions = _FORMAT.replace("{tools}", "\n".join(map(_describe_tool, request.tools)))
    messages = [{"role": "system", "content": f"{request.prompt}\n\n{instructions}"}]
    for turn in request.turns:
        for role, text in _format_turn(turn, request.tools):
            if messages[-1]["role"] == role:
                messages[-1]["content"] += f"\n\n{text}"
            else:
                messages.append({"role": role, "content": text})
    return messages


def _describe_tool(tool: ToolSpec) -> str:
    names = []
    words = tool.description.split()
    for name, field in tool.parameters["properties"].items():
        if name == "thought":  # The format has a label of its own for this argument.
            continue
        names.append(name if name in tool.parameters["required"] else f"{name}?")
        if note := field.get("description") or " or ".join(field.get("enum", ())):
            words.append(f"{name}: {note}")
    return f"- {tool.name}({', '.join(names)}): {' '.join(words)}"


def _format_turn(turn: Turn, tools: Sequence[ToolSpec]) -> Iterator[tuple[str, str]]:
    """Yields the role and the text of each message."""
    if isinstance(turn, UserTurn):
        yield "user", f"Question: {turn}" if turn.author else turn.text
        return
    if not turn.reply.calls:
        yield "assistant", f"Final answer: {turn.reply.text}"
    thought = f"Thought: {turn.reply.text}\n" if turn.reply.text else ""
    for call, result in zip(turn.reply.calls, turn.results, strict=True):
        tool = next((tool for tool in tools if tool.name == call.name), None)
        tool_input = _format_input(call, tool) if tool else call.arguments
        if tool and tool.ends_task and result == ANSWER_DELIVERED:
            yield "assistant", f"{thought}Final answer: {tool_input}"
        else:
            yield "assistant", f"{thought}Action: {call.name}\nInput: {tool_input}"
            yield "user", f"Observation: {result}"


def _format_input(call: Call, tool: ToolSpec) -> str:
    """Returns plain text if the call has only the tool's first argument, and otherwise the call's JSON."""
    try:
        [(name, value)] = json.loads(call.arguments, strict=False).items()
    except (ValueError, RecursionError, AttributeError):
        return call.arguments
    return str(value) if name == first_argument(tool) else call.arguments

"""The ReAct text format over Chat Completions, for models with no tool calling."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from core.events import Reply
from core.models.api import with_retries
from core.models.chat_completions import read_completion
from core.models.react import first_argument, read_react
from core.models.thoughts import has_thinking
from core.ports.model import Request, ToolSpec, Turn, UserTurn
from core.values import Call

_FORMAT = files(__package__).joinpath("text.md").read_text("utf-8").strip()
_STOP = "\nObservation:"


class TextModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._client, self.name = client, name
        # A stop sequence saves the tokens of made-up results, but it also cuts a thought or a command that has that
        # word. So it is sent only to a model that makes results up, and only until it has done harm once.
        self._makes_up_results, self._may_stop = False, True
        self._thinks_aloud = False

    async def reply(self, request: Request) -> Reply:
        uses_stop = self._makes_up_results and self._may_stop
        completion = await with_retries(lambda: self._send(_messages(request), uses_stop))
        reply = read_completion(completion)
        if reply.calls:
            return reply
        message = completion.choices[0].message
        text = message.content or ""
        if reply.cut_off and self._thinks_aloud and not has_thinking(text):  # It may all be a musing with no tag yet.
            return reply
        self._thinks_aloud |= has_thinking(text)
        read = read_react(text, request.tools, is_cut_off=reply.cut_off)
        is_lost = read.cut_off or not (read.calls or read.text)
        self._makes_up_results |= _STOP in text
        if self._thinks_aloud or getattr(message, "reasoning_content", None) or (uses_stop and is_lost):
            self._may_stop = False
        if uses_stop and is_lost:
            return Reply(cut_off=True, usage=reply.usage)  # The loop asks again.
        return read.model_copy(update={"usage": reply.usage})

    async def _send(self, messages: list[dict[str, str]], uses_stop: bool) -> ChatCompletion:
        try:
            return await self._client.chat.completions.create(
                model=self.name,
                messages=(),
                stop=[_STOP] if uses_stop else openai.omit,
                extra_body={"messages": messages},
            )
        except openai.BadRequestError as error:
            if not self._may_stop or "stop" not in error.message:
                raise
            self._may_stop = False  # Reasoning models refuse it.
            return await self._send(messages, uses_stop=False)


def _messages(request: Request) -> list[dict[str, str]]:
    """Roles alternate, as many chat templates demand."""
    system = _FORMAT.replace("{tools}", "\n".join(map(_described, request.tools)))
    messages = [{"role": "system", "content": f"{request.prompt}\n\n{system}"}]
    for role, text in (line for turn in request.turns for line in _lines(turn, request.tools)):
        if messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n\n{text}"
        else:
            messages.append({"role": role, "content": text})
    return messages


def _described(tool: ToolSpec) -> str:
    properties = {name: field for name, field in tool.parameters["properties"].items() if name != "thought"}
    names = ", ".join(name + "?" * (name not in tool.parameters["required"]) for name in properties)
    notes = [f"{name}: {note}" for name, field in properties.items() if (note := _note(field))]
    return f"- {tool.name}({names}): {' '.join([*tool.description.split(), *notes])}"


def _note(field: dict[str, Any]) -> str:
    return str(field.get("description") or " or ".join(field.get("enum", ())))


def _lines(turn: Turn, tools: Sequence[ToolSpec]) -> Iterator[tuple[str, str]]:
    if isinstance(turn, UserTurn):
        yield "user", f"Question: {turn}" if turn.author else turn.text
        return
    if not turn.reply.calls:
        yield "assistant", f"Final answer: {turn.reply.text}"
    thought = f"Thought: {turn.reply.text}\n" if turn.reply.text else ""
    for call, result in zip(turn.reply.calls, turn.results, strict=True):
        if (call.name, result) == ("done", "Delivered."):
            yield "assistant", f"{thought}Final answer: {_input(call, tools)}"
        else:
            yield "assistant", f"{thought}Action: {call.name}\nInput: {_input(call, tools)}"
            yield "user", f"Observation: {result}"


def _input(call: Call, tools: Sequence[ToolSpec]) -> str:
    with suppress(ValueError, RecursionError, AttributeError, StopIteration):
        [(name, value)] = json.loads(call.arguments, strict=False).items()
        if name == first_argument(next(tool for tool in tools if tool.name == call.name)):
            return str(value)
    return call.arguments

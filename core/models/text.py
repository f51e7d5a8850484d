"""The ReAct text format over Chat Completions, for models with no tool calling."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from core.events import Call, Reply
from core.models.api import with_retries
from core.models.chat_completions import read_completion
from core.models.react import first_argument, read_react
from core.ports import Request, Said, ToolSpec, Turn

_FORMAT = files(__package__).joinpath("text.md").read_text("utf-8").strip()


class TextModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._client, self.name = client, name
        self._stop: list[str] | openai.Omit = ["\nObservation:"]

    async def reply(self, request: Request) -> Reply:
        completion = await with_retries(lambda: self._send(_messages(request)))
        reply = read_completion(completion)
        text = completion.choices[0].message.content or ""
        if reply.calls or (reply.cut_off and "Observation:" not in text):  # With one, the action before it is whole.
            return reply
        return read_react(text, request.tools).model_copy(update={"usage": reply.usage})

    async def _send(self, messages: list[dict[str, str]]) -> ChatCompletion:
        try:
            return await self._client.chat.completions.create(
                model=self.name, messages=(), stop=self._stop, extra_body={"messages": messages}
            )
        except openai.BadRequestError as error:
            if not self._stop or "stop" not in error.message:
                raise
            self._stop = openai.omit  # Reasoning models refuse it.
            return await self._send(messages)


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
    if isinstance(turn, Said):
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

"""Talks to a model over the Chat Completions API, which most servers other than OpenAI's speak."""

import json
from collections.abc import Iterator
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from core.events import Reply
from core.models.api import with_retries, wrong_api_error
from core.models.calls import new_call_id
from core.models.thoughts import without_leading_thinking
from core.ports.model import Request, Turn, UserTurn
from core.values import Call, Usage


class ChatCompletionsModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._client = client
        self.name = name

    async def reply(self, request: Request) -> Reply:
        messages = [{"role": "system", "content": request.prompt}]
        messages += [message for turn in request.turns for message in _to_messages(turn)]
        tools = [{"type": "function", "function": tool.declaration} for tool in request.tools]
        completion = await with_retries(
            lambda: self._client.chat.completions.create(
                model=self.name,
                messages=(),
                tool_choice="none" if request.words_only else openai.omit,
                # The SDK would walk through every message if these were arguments.
                extra_body={"messages": messages, "tools": tools},
            )
        )
        reply = read_completion(completion)
        said = without_leading_thinking(reply.text)
        if said is None and not reply.calls:
            return Reply(cut_off=True, usage=reply.usage)
        return reply.model_copy(update={"text": (said or "").strip()})


def read_completion(completion: ChatCompletion) -> Reply:
    if not getattr(completion, "choices", None) or not completion.choices[0].message:
        raise wrong_api_error("Chat Completions")
    usage = Usage()
    if counted := completion.usage:
        usage = Usage(
            input_tokens=counted.prompt_tokens or 0,
            output_tokens=counted.completion_tokens or 0,
            cached_tokens=getattr(counted.prompt_tokens_details, "cached_tokens", None) or 0,
        )
    choice = completion.choices[0]
    if choice.finish_reason in ("length", "content_filter") and not choice.message.refusal:
        return Reply(cut_off=True, usage=usage)
    calls = tuple(_read_call(call) for call in choice.message.tool_calls or ())
    return Reply(text=choice.message.content or choice.message.refusal or "", calls=calls, usage=usage)


def _read_call(call: Any) -> Call:
    """Some servers leave out the id, or send the arguments as an object."""
    arguments = call.function.arguments or ""
    return Call(
        id=call.id or new_call_id(),
        name=call.function.name or "",
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def _to_messages(turn: Turn) -> Iterator[dict[str, Any]]:
    if isinstance(turn, UserTurn):
        yield {"role": "user", "content": str(turn)}
        return
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _valid_json(call.arguments)}}
        for call in turn.reply.calls
    ]
    message: dict[str, Any] = {"role": "assistant", "content": turn.reply.text or None}
    if calls:
        message["tool_calls"] = calls
    yield message
    for call, result in zip(turn.reply.calls, turn.results, strict=True):
        yield {"role": "tool", "tool_call_id": call.id, "content": result}


def _valid_json(arguments: str) -> str:
    """Returns valid JSON, since llama.cpp and vLLM refuse every request whose history holds broken JSON."""
    try:
        parsed = json.loads(arguments, strict=False)
    except (ValueError, RecursionError):
        return "{}"
    return json.dumps(parsed) if isinstance(parsed, dict) else "{}"

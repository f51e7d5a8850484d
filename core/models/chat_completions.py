"""The Chat Completions API, which most servers other than OpenAI's speak."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from core.events import Reply
from core.models.api import not_this_api, with_retries
from core.models.thoughts import without_leading_thinking
from core.ports.model import Request, Turn, UserTurn
from core.values import Call, Usage


class ChatCompletionsModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._client, self.name = client, name

    async def reply(self, request: Request) -> Reply:
        messages = [{"role": "system", "content": request.prompt}]
        messages += [message for turn in request.turns for message in _messages(turn)]
        tools = [{"type": "function", "function": tool.declaration} for tool in request.tools]
        completion = await with_retries(
            lambda: self._client.chat.completions.create(
                model=self.name,
                messages=(),
                tool_choice="none" if request.words_only else openai.omit,
                extra_body={"messages": messages, "tools": tools},  # As arguments, the SDK would walk them all.
            )
        )
        reply = read_completion(completion)
        if (said := without_leading_thinking(reply.text)) is None and not reply.calls:
            return Reply(cut_off=True, usage=reply.usage)
        return reply.model_copy(update={"text": (said or "").strip()})


def read_completion(completion: ChatCompletion) -> Reply:
    if not getattr(completion, "choices", None) or not completion.choices[0].message:
        raise not_this_api("Chat Completions")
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
    calls = tuple(_call(call) for call in choice.message.tool_calls or ())
    return Reply(text=choice.message.content or choice.message.refusal or "", calls=calls, usage=usage)


def _call(call: Any) -> Call:
    """Some servers leave out the id, or send the arguments as an object."""
    arguments = call.function.arguments or ""
    return Call(
        id=call.id or f"call_{secrets.token_hex(8)}",
        name=call.function.name or "",
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def _messages(turn: Turn) -> Iterator[dict[str, Any]]:
    if isinstance(turn, UserTurn):
        yield {"role": "user", "content": str(turn)}
        return
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _replayable(call.arguments)}}
        for call in turn.reply.calls
    ]
    yield {"role": "assistant", "content": turn.reply.text or None, **({"tool_calls": calls} if calls else {})}
    for call, result in zip(turn.reply.calls, turn.results, strict=True):
        yield {"role": "tool", "tool_call_id": call.id, "content": result}


def _replayable(arguments: str) -> str:
    """llama.cpp and vLLM fail for good on a history that holds broken JSON."""
    try:
        parsed = json.loads(arguments, strict=False)
    except (ValueError, RecursionError):
        return "{}"
    return json.dumps(parsed) if isinstance(parsed, dict) else "{}"

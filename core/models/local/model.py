"""The keyless model. It is too small for tool calling, so it gets a short prompt and replies in JSON."""

import asyncio
import json
import re
import secrets
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import openai

from core.errors import ModelError
from core.events import Reply
from core.models.api import connect, with_retries
from core.models.chat_completions import read_completion
from core.ports.model import Request, Turn, UserTurn
from core.text.cutting import clip, excerpt
from core.values import Call

_ARGUMENT = {"run": "command", "done": "answer"}


def _opening() -> list[dict[str, str]]:
    """The prompt file is the system message, then example turns.

    The `ps` example looks as it does in a sandbox. With a tidier one, SmolLM2 picked the name that it saw twice.
    """
    text = files(__package__).joinpath("prompt.md").read_text("utf-8")
    parts = ["system", *re.split(r"\n\n\*\*(user|assistant):\*\* ", text.strip())]
    return [{"role": role, "content": content} for role, content in zip(parts[::2], parts[1::2], strict=True)]


class LocalModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._client, self.name, self._opening = client, name, _opening()

    async def reply(self, request: Request) -> Reply:
        system, *examples = self._opening
        system = {**system, "content": f"{system['content']}\n\n{request.from_the_team}".strip()}
        messages: Any = [system, *examples, *(message for turn in request.turns for message in _messages(turn))]
        choices = [_only(tool) for tool in (["done"] if request.words_only else _ARGUMENT)]
        completion = await with_retries(
            lambda: self._client.chat.completions.create(
                model="local",
                messages=messages,
                temperature=0,
                max_tokens=200,
                response_format={"type": "json_schema", "json_schema": {"name": "reply", "schema": {"anyOf": choices}}},
                extra_body={"chat_template_kwargs": {"enable_thinking": False}},
            )
        )
        reply = read_completion(completion)
        try:
            [(tool, value)] = json.loads(reply.text, strict=False).items()
            arguments = json.dumps({_ARGUMENT[tool]: value})
        except (ValueError, LookupError, AttributeError):
            return Reply(cut_off=True, usage=reply.usage)
        return Reply(
            calls=(Call(id=f"call_{secrets.token_hex(8)}", name=tool, arguments=arguments),), usage=reply.usage
        )


@asynccontextmanager
async def serve_local_model(weights: Path) -> AsyncIterator[openai.AsyncOpenAI]:
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", Path(__file__).with_name("server.py"), weights),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,  # Ctrl+C stops a task, not the model.
    )
    try:
        assert server.stdout
        address, key = await _await_address(server.stdout, weights)
        drain = asyncio.create_task(server.stdout.read())
        async with connect(f"{address}/v1", key) as client:
            yield client
        drain.cancel()
    finally:
        if server.returncode is None:
            server.kill()
        await server.wait()


async def _await_address(output: asyncio.StreamReader, weights: Path) -> list[str]:
    last = ""
    while line := (await output.readline()).decode(errors="replace"):
        if line.startswith("serving "):
            return line.split()[1:]
        last = line.strip()
    fix = "Install libgomp1." if "libgomp" in last else f"Delete {weights} to download it again."
    raise ModelError(f"The local model did not start ({last}). {fix}")


def _only(tool: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {tool: {"type": "string"}},
        "required": [tool],
        "additionalProperties": False,
    }


def _messages(turn: Turn) -> Iterator[dict[str, str]]:
    if isinstance(turn, UserTurn):
        yield {"role": "user", "content": clip(turn.text, 3000)}
        return
    if not turn.reply.calls:
        yield {"role": "assistant", "content": json.dumps({"done": turn.reply.text})}
    for call, result in zip(turn.reply.calls, turn.results, strict=True):
        yield {"role": "assistant", "content": json.dumps({call.name: _first_argument(call)}, ensure_ascii=False)}
        if call.name != "done":
            yield {"role": "user", "content": _brief(result)}


def _first_argument(call: Call) -> str:
    try:
        return str(json.loads(call.arguments)[_ARGUMENT[call.name]])
    except (ValueError, LookupError, TypeError, RecursionError):  # Another model made this call.
        return clip(call.arguments, 200)


def _brief(result: str) -> str:
    """It reads about 30 tokens a second, so it gets a dozen short lines."""
    output, _, status = result.rpartition("\n[")
    if not output:
        return result
    lines = excerpt(output.replace("(no output)", "(none)"), lines=12, size=12 * 120)
    return f"Output:\n{lines}" if status.startswith("exit 0") else f"Failed ({status[:-1]}):\n{lines}"

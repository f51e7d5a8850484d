"""The local model needs no API key. It is too small for tool calling, so it gets a short prompt and replies in JSON."""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from yarl import URL

from core.errors import ModelError
from core.events import Reply
from core.models.calls import final_tool, first_argument, new_call, parse_arguments
from core.models.chat_completions import chat_endpoint
from core.models.openai_server import OpenAIServer
from core.models.server import Server
from core.ports.model import Request, ToolSpec, Turn, UserTurn
from core.settings.model_access import ModelAccess
from core.text.cutting import clip, excerpt
from core.values import Call


def _read_prompt() -> list[dict[str, str]]:
    """Returns the prompt file as messages: the system message, and then the example turns.

    The `ps` example looks as it does in a sandbox. After a tidier one, a small model picks the name that it sees twice.
    """
    text = files(__package__).joinpath("prompt.md").read_text("utf-8")
    parts = ["system", *re.split(r"\n\n\*\*(user|assistant):\*\* ", text.strip())]
    return [{"role": role, "content": content} for role, content in zip(parts[::2], parts[1::2], strict=True)]


class LocalModel:
    def __init__(self, server: Server) -> None:
        self._endpoint = chat_endpoint(server)
        self.name = server.access.name
        self._prompt = _read_prompt()

    async def reply(self, request: Request) -> Reply:
        tools = _usable_tools(request.tools)
        system, *examples = self._prompt
        system = {**system, "content": f"{system['content']}\n\n{request.from_the_team}".strip()}
        history = [message for turn in request.turns for message in _to_messages(turn, tools)]
        choices = [_reply_schema(tool) for tool in tools.values() if tool.ends_task or not request.words_only]
        body = {
            "model": "local",
            "messages": [system, *examples, *history],
            "temperature": 0,
            "max_tokens": 200,
            "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": {"anyOf": choices}}},
            "chat_template_kwargs": {"enable_thinking": False},
        }
        reply = await self._endpoint.ask(request, body)
        try:
            [(name, value)] = json.loads(reply.text, strict=False).items()
            arguments = json.dumps({first_argument(tools[name]): value})
        except (ValueError, LookupError, AttributeError):
            return Reply(cut_off=True, usage=reply.usage)
        if not str(value).strip():  # A model this small does not choose silence. It has only failed.
            return Reply(usage=reply.usage)
        return Reply(calls=(new_call(name, arguments),), usage=reply.usage)


@asynccontextmanager
async def serve_local_model(weights: Path) -> AsyncIterator[Server]:
    server = await asyncio.create_subprocess_exec(
        sys.executable,
        "-I",
        Path(__file__).with_name("server.py"),
        weights,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,  # Ctrl+C stops a task, not the model.
    )
    try:
        assert server.stdout
        address, key = await _wait_for_address(server.stdout, weights)
        drain = asyncio.create_task(server.stdout.read())
        access = ModelAccess(weights.stem, URL(f"{address}/v1"), key, images=False)
        async with aclosing(OpenAIServer(access, "chat", is_direct=True)) as client:
            yield client
        drain.cancel()
    finally:
        if server.returncode is None:
            server.kill()
        await server.wait()


async def _wait_for_address(output: asyncio.StreamReader, weights: Path) -> list[str]:
    """Returns the address and the key that the server prints once it is ready."""
    last = ""
    while line := (await output.readline()).decode(errors="replace"):
        if line.startswith("serving "):
            return line.split()[1:]
        last = line.strip()
    fix = "Install libgomp1." if "libgomp" in last else f"Delete {weights} to download it again."
    raise ModelError(f"The local model did not start ({last}). {fix}")


def _usable_tools(tools: Sequence[ToolSpec]) -> dict[str, ToolSpec]:
    """Returns, by name, the two tools that the prompt teaches: the shell, and the tool that ends the task."""
    shell = next((tool for tool in tools if tool.syntax == "shell"), None)
    return {tool.name: tool for tool in (shell, final_tool(tools)) if tool}


def _reply_schema(tool: ToolSpec) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {tool.name: {"type": "string"}},
        "required": [tool.name],
        "additionalProperties": False,
    }


def _to_messages(turn: Turn, tools: dict[str, ToolSpec]) -> Iterator[dict[str, str]]:
    if isinstance(turn, UserTurn):
        yield {"role": "user", "content": clip(turn.text, 3000)}
        return
    if not turn.reply.calls:
        answer = {tool.name: turn.reply.text for tool in tools.values() if tool.ends_task}
        yield {"role": "assistant", "content": json.dumps(answer)}
    for call, result in zip(turn.reply.calls, turn.results, strict=True):
        yield {"role": "assistant", "content": json.dumps({call.name: _input_of(call, tools)}, ensure_ascii=False)}
        is_answer = call.name in tools and tools[call.name].ends_task
        if not is_answer:
            yield {"role": "user", "content": _shorten_result(result)}


def _input_of(call: Call, tools: dict[str, ToolSpec]) -> str:
    try:
        return str(parse_arguments(call.arguments)[first_argument(tools[call.name])])
    except LookupError:  # Another model made this call.
        return clip(call.arguments, 200)


def _shorten_result(result: str) -> str:
    """The model reads about 30 tokens a second, so it gets only a dozen short lines."""
    output, _, status = result.rpartition("\n[")
    if not output:
        return result
    lines = excerpt(output.replace("(no output)", "(none)"), lines=12, size=12 * 120)
    return f"Output:\n{lines}" if status.startswith("exit 0") else f"Failed ({status[:-1]}):\n{lines}"

"""The two ways to a server: a pipe into the sandbox, and HTTP from the bot."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from core.ports.sandbox import Sandbox
from core.ports.workspace import Pipe
from core.settings.proxies import proxy_for
from core.values import storable

Report = Callable[[str], None]  # It is told what is wrong, in better words than the SDK's error will have.

_MAX_MESSAGE_BYTES = 20_000_000
_MAX_RUBBISH_BYTES = 200_000
_CONNECT_SECONDS = 10


@asynccontextmanager
async def over_pipe(sandbox: Sandbox, command: str, report: Report, on_end: Callable[[], None]) -> AsyncIterator[Any]:
    await sandbox.connect()
    pipe = await sandbox.workspace.open_pipe(command)
    to_client, from_server = anyio.create_memory_object_stream[SessionMessage | Exception]()
    to_server, from_client = anyio.create_memory_object_stream[SessionMessage]()

    async def receive() -> None:
        with to_client, suppress(anyio.BrokenResourceError):
            flaw = await _receive(pipe, to_client)
            last_words = await pipe.close()
            report(flaw or f"it ended. {last_words}")
            on_end()

    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(receive)
            tasks.start_soon(_send, pipe, from_client)
            with from_server, to_server:
                yield from_server, to_server
            tasks.cancel_scope.cancel()
    finally:
        await pipe.close()


@asynccontextmanager
async def over_http(url: str, token: str | None, report: Report) -> AsyncIterator[Any]:
    async def note_refusal(response: httpx2.Response) -> None:
        if response.status_code == 400 and "mcp-session-id" in response.request.headers:
            response.status_code = 404  # Many servers say so of a session that they have forgotten.
        elif response.is_error and response.request.method == "POST":
            advice = ". Check its token_env" if response.status_code in (401, 403) else ""
            report(f"it answered HTTP {response.status_code}{advice}")

    client = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {token}"} if token else None,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        transport=httpx2.AsyncHTTPTransport(proxy=proxy_for(url)),
        event_hooks={"response": [note_refusal]},
    )
    async with (
        client,
        streamable_http_client(url, http_client=client, max_sse_event_size=_MAX_MESSAGE_BYTES) as streams,
    ):
        yield streams


async def _send(pipe: Pipe, messages: MemoryObjectReceiveStream[SessionMessage]) -> None:
    with messages:
        async for each in messages:
            pipe.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


async def _receive(pipe: Pipe, messages: MemoryObjectSendStream[SessionMessage | Exception]) -> str | None:
    """Returns once the server has ended, or with the reason to end it. Many servers print a banner or a log line."""
    unended = bytearray()
    rubbish = 0
    while chunk := await pipe.read():
        unended += chunk
        if len(unended) > _MAX_MESSAGE_BYTES:
            return f"it sent a message of over {_MAX_MESSAGE_BYTES // 10**6} MB"
        if b"\n" not in chunk:
            continue
        *lines, unended = unended.split(b"\n")
        for line in lines:
            if message := _parse(line):
                rubbish = 0
                await messages.send(message)
            elif (rubbish := rubbish + len(line) + 1) > _MAX_RUBBISH_BYTES:
                return "it prints what is not MCP"
    return None


def _parse(line: bytearray) -> SessionMessage | None:
    """A print with no newline may come before the message, and JavaScript may have cut an emoji in two."""
    if (start := line.find(b"{")) >= 0:
        with suppress(ValueError, RecursionError):
            message = storable(json.loads(line[start:].decode(errors="replace")))
            return SessionMessage(jsonrpc_message_adapter.validate_python(message, by_name=False))
    return None

"""One connection to one server. A task of its own holds it, since the SDK must be entered and left in the same one."""

import asyncio
import base64
import json
from typing import Any

from mcp import Client, MCPError, SessionNotFoundError, types

from core.ports.sandbox import Sandbox
from core.settings.mcp_table import McpTable
from core.text.wording import duration
from core.tools.mcp.offers import Listed
from core.tools.mcp.results import Result, ServerError, SessionGoneError
from core.tools.mcp.transports import over_http, over_pipe

_START_SECONDS = 90  # `npx` and `uvx` may have to download the server first.
_CALL_SECONDS = 300
_MAX_PAGES = 50


class Session:
    def __init__(self, table: McpTable, sandbox: Sandbox, token: str | None) -> None:
        self._ending = asyncio.Event()
        self._client: Client | None = None
        self._problem: str | None = None
        self._listed: list[Listed] | None = None
        self._has_started_or_failed = asyncio.Event()
        if table.command:
            transport = over_pipe(sandbox, table.command, self._report, self._ending.set)
        else:
            transport = over_http(table.url or "", token, self._report)
        self._owner = asyncio.create_task(self._hold(transport))

    @property
    def is_over(self) -> bool:
        return self._ending.is_set()

    async def tools(self) -> list[Listed]:
        """Waits for the start. Raises `ServerError`."""
        await self._has_started_or_failed.wait()
        if self._listed is None:
            raise ServerError(self._problem or "it was closed")
        return self._listed

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        """Raises `ServerError` if no answer comes. The call may have been carried out all the same."""
        if not self._client:
            raise ServerError(self._problem or "it was closed")
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                return _as_result(await self._client.call_tool(tool, arguments))
        except TimeoutError:
            raise ServerError(f"it gave no answer in {duration(_CALL_SECONDS)}") from None
        except SessionNotFoundError as error:
            self._ending.set()
            raise SessionGoneError("it has forgotten the session") from error
        except Exception as error:  # A server's rubbish can raise anything in the SDK.
            problem = self._problem
            if not self.is_over:  # It was this call's own.
                self._problem = None
            if isinstance(error, MCPError) and not (problem or error.code == types.CONNECTION_CLOSED):
                return Result(is_error=True, texts=[error.message])
            raise ServerError(problem or _explain(error)) from error

    async def close(self) -> None:
        if not self._has_started_or_failed.is_set():
            self._owner.cancel()
        self._ending.set()
        await asyncio.wait([self._owner])
        self._has_started_or_failed.set()

    def _report(self, problem: str) -> None:
        self._problem = self._problem or problem

    async def _hold(self, transport: Any) -> None:
        # The newer handshake costs ten seconds with a server that ignores it.
        client = Client(transport, mode="legacy", validate_tool_results=False)
        try:
            async with asyncio.timeout(_START_SECONDS) as start, client:
                self._listed = await _list_tools(client)
                start.reschedule(None)
                self._client = client
                self._has_started_or_failed.set()
                await self._ending.wait()
        except TimeoutError:
            self._report(f"it gave no answer in {duration(_START_SECONDS)}")
        except Exception as error:  # A server's rubbish can raise anything in the SDK.
            self._report(_explain(error))
        finally:
            self._client = None
            self._ending.set()
            self._has_started_or_failed.set()


async def _list_tools(client: Client) -> list[Listed]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return [
        Listed(tool.name, tool.description or "", tool.input_schema, _is_read_only(tool.annotations)) for tool in tools
    ]


def _is_read_only(annotations: types.ToolAnnotations | None) -> bool:
    return bool(annotations and annotations.read_only_hint)


def _as_result(answer: types.CallToolResult) -> Result:
    result = Result(answer.is_error)
    for block in answer.content:
        match block:
            case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                result.texts.append(text)
            case types.ImageContent(data=data):
                result.pictures.append(base64.b64decode(data))
            case types.ResourceLink(uri=uri):
                result.texts.append(f"[A link to {uri}]")
            case _:
                result.texts.append(f"[Something of the type {block.type}, which can't be shown]")
    if not result.texts and answer.structured_content is not None:
        result.texts.append(json.dumps(answer.structured_content, ensure_ascii=False))
    return result


def _explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__

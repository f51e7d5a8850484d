"""One channel's use of one MCP server, which is started when it is needed and closed when it has been idle."""

import asyncio
import importlib
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from core.events import McpTool
from core.ports.sandbox import Sandbox
from core.settings.mcp_table import McpTable
from core.settings.named_table import shown_name
from core.tools.mcp.offers import as_offers, masked_tool
from core.tools.mcp.results import Result, ServerError, SessionGoneError

if TYPE_CHECKING:
    from core.tools.mcp.session import Session

_PATIENCE_SECONDS = 8
_QUICK_FAILURE_SECONDS = 2
_MAX_PROBLEM = 400


class Server:
    def __init__(
        self,
        label: str,
        table: McpTable,
        token: str | None,
        sandbox: Sandbox,
        idle_seconds: float,
        hide: Callable[[str], str],
    ) -> None:
        self.label = label
        self.table = table
        self.token = token
        self.tools: list[McpTool] | None = None  # The list outlasts a session, so only a first start is waited for.
        self.problem: str | None = None  # This says why the latest start has failed, or has not ended yet.
        self.is_problem_told = False
        self._sandbox = sandbox
        self._idle_seconds = idle_seconds
        self._hide = hide
        self._session: Session | None = None
        self._life: asyncio.Task[None] | None = None
        self._has_started_or_failed = asyncio.Event()
        self._is_slow = False
        self._open_calls = 0
        self._used_at = 0.0

    async def wait_briefly(self) -> None:
        """Starts the server if need be. One that has kept a task waiting in vain is not waited for again."""
        started = self._start()
        if self.tools is not None or self._is_slow:
            return
        try:
            await asyncio.wait_for(started.wait(), _PATIENCE_SECONDS)
        except TimeoutError:
            self._is_slow = True
            self.problem = "it has not answered yet"

    async def wait(self) -> list[McpTool]:
        """Starts the server if need be. Raises `ServerError`."""
        await self._start().wait()
        if self.problem or self.tools is None:
            raise ServerError(self.problem or "it was closed")
        return self.tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        """Raises `ServerError`. Call `wait` first."""
        self._open_calls += 1
        try:
            with suppress(SessionGoneError):
                return await self._send(tool, arguments)
            await self.wait()
            return await self._send(tool, arguments)
        finally:
            self._open_calls -= 1
            self._used_at = time.monotonic()

    async def close(self) -> None:
        if self._life:
            self._life.cancel()
            await asyncio.wait([self._life])

    async def _send(self, tool: str, arguments: dict[str, Any]) -> Result:
        """A session that other threads have calls open in is left to them."""
        session = self._session
        assert session
        try:
            return await session.call(tool, arguments)
        except ServerError as error:
            if self._open_calls == 1:
                await session.close()
            raise type(error)(self._in_brief(error)) from error
        except asyncio.CancelledError:
            if self.table.command and self._open_calls == 1:  # A server is free to ignore that a call is cancelled.
                await session.close()
            raise

    def _start(self) -> asyncio.Event:
        self._used_at = time.monotonic()
        is_starting = self._life and not self._has_started_or_failed.is_set()
        if not is_starting and (not self._session or self._session.is_over):
            if self._life:
                self._life.cancel()
            self._has_started_or_failed = asyncio.Event()
            self._life = asyncio.create_task(self._live(self._has_started_or_failed))
        return self._has_started_or_failed

    async def _live(self, has_started_or_failed: asyncio.Event) -> None:
        session = None
        began_at = time.monotonic()
        try:
            self._session = session = await self._open_session()
            listed = [masked_tool(tool, self._hide) for tool in await session.tools() if self.table.offers(tool.name)]
            self.tools = as_offers(self.label, listed)
            self.problem = None
            self.is_problem_told = self._is_slow = False
            has_started_or_failed.set()
            await self._until_idle()
        except ServerError as error:
            self.problem = self._in_brief(error)
            self._is_slow = time.monotonic() - began_at > _QUICK_FAILURE_SECONDS
        finally:
            has_started_or_failed.set()
            if session:
                await session.close()

    async def _open_session(self) -> "Session":
        if self.table.token_env and not self.token:
            raise ServerError(f"{shown_name(self.table.token_env, 'token_env')} is not set. Put it in .env")
        await asyncio.to_thread(importlib.import_module, "core.tools.mcp.session")  # The SDK takes a second to load.
        from core.tools.mcp.session import Session

        return Session(self.table, self._sandbox, self.token)

    async def _until_idle(self) -> None:
        """A server that runs keeps its sandbox awake."""
        while True:
            left = self._used_at + self._idle_seconds - time.monotonic()
            if left <= 0 and not self._open_calls:
                return
            await asyncio.sleep(max(left, 1))

    def _in_brief(self, error: ServerError) -> str:
        """Masks first, since a secret that had been cut in two would not be found. A program's error comes last."""
        text = " ".join(self._hide(str(error)).split()).removesuffix(".")
        return text if len(text) <= _MAX_PROBLEM else f"{text[:40]}…{text[40 - _MAX_PROBLEM :]}"

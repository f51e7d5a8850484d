"""Gives a task the team's MCP tools and skills. Whatever can't be had is left out, and the task goes on."""

import asyncio
from contextlib import suppress

from core.agent.readiness import wait_for_sandbox
from core.agent.runtime import Runtime
from core.errors import SandboxError
from core.events import Equipped, McpTool, Notice, Skill
from core.text.masking.content import masked
from core.thread.task import Task
from core.tools.mcp.offers import MAX_TOOLS
from core.tools.mcp.server import Server
from core.workspace.skills import read_team_skills


async def equip(runtime: Runtime, task: Task) -> None:
    """What a task begins with stays as it is. Only the tools of a server that was slow to start join later."""
    known = runtime.state.equipment
    tools = [] if task.needs_facts else list(known.tools)
    skills = await _copy_skills(runtime, task) if task.needs_facts else known.skills
    if task.needs_facts:
        await start_servers(runtime, task)
    missing = []
    for label, server in runtime.servers.items():
        if any(tool.server == label for tool in tools):
            continue
        tools += _fitting(server.tools or [], beside=tools)
        if server.tools is None and (server.problem or label in known.missing):
            missing.append(label)
            await _tell_once(runtime, server)
    if (tuple(tools), skills, tuple(missing)) != (known.tools, known.skills, known.missing):
        await runtime.log.append(Equipped(tools=tuple(tools), skills=skills, missing=tuple(missing)))


async def start_servers(runtime: Runtime, task: Task) -> None:
    servers = runtime.servers.values()
    if any(server.table.command and server.tools is None for server in servers):
        with suppress(SandboxError):  # The server's start reports it.
            await wait_for_sandbox(runtime, task)
    await asyncio.gather(*(server.wait_briefly() for server in servers))


def _fitting(new: list[McpTool], beside: list[McpTool]) -> list[McpTool]:
    taken = {tool.name for tool in beside}
    return [tool for tool in new if tool.name not in taken][: MAX_TOOLS - len(beside)]


async def _tell_once(runtime: Runtime, server: Server) -> None:
    if server.problem and not server.is_problem_told:
        server.is_problem_told = True
        text = f"I go on without the MCP server {server.label}: {server.problem}. Each new task tries it again."
        await runtime.log.append(Notice(text=text))


async def _copy_skills(runtime: Runtime, task: Task) -> tuple[Skill, ...]:
    if not runtime.settings.skills:
        return ()
    team = await asyncio.to_thread(read_team_skills, runtime.settings.skills)
    try:
        await wait_for_sandbox(runtime, task)
        folder = await runtime.sandbox.workspace.copy_skills(team.files)
    except SandboxError as error:
        await runtime.log.append(Notice(text=f"I go on without the team's skills. {error}"))
        return ()
    copies = [skill.model_copy(update={"path": f"{folder}/{skill.path}"}) for skill in team.skills]
    return tuple(masked(skill, runtime.services.logs.masker.hide) for skill in copies)

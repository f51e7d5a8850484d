"""Lists what the agent has in a channel, for `!tools`."""

import asyncio

from core.agent.equipping import start_servers
from core.agent.guiding import find_guidance, skills_in
from core.agent.requests import can_work
from core.agent.runtime import Runtime
from core.events import McpTool
from core.text.wording import count, listed
from core.thread.task import Task
from core.tools.mcp.offers import MAX_TOOLS
from core.tools.mcp.server import Server
from core.tools.registry import AGENT_TOOLSET
from core.workspace.skills import read_team_skills

_MAX_LISTED = 30


async def take_inventory(runtime: Runtime, task: Task) -> list[str]:
    await start_servers(runtime, task)
    team = await asyncio.to_thread(read_team_skills, runtime.settings.skills)
    here = await find_guidance(runtime, [])
    skills = list(dict.fromkeys(skill.name for skill in [*team.skills, *skills_in(here)]))
    own = [tool.name for tool in AGENT_TOOLSET.specs if can_work(tool, runtime, has_skills=bool(skills))]
    lines = [f"Tools: {', '.join(own)}"]
    for server in runtime.servers.values():
        lines += _describe(server)
    if (excess := sum(len(server.tools or ()) for server in runtime.servers.values()) - MAX_TOOLS) > 0:
        lines.append(f"Left out: the last {count(excess, 'tool')}, since a channel gets {MAX_TOOLS}")
    lines.append(f"Skills: {listed(skills, _MAX_LISTED) or 'none'}")
    if team.problems:
        lines.append(f"Left out: {count(len(team.problems), 'broken skill')}")
    return lines + [f"Guide: {path}" for path in here.guides]


def _describe(server: Server) -> list[str]:
    if server.problem or server.tools is None:
        return [f"MCP server {server.label}: {server.problem}"]

    def needs_card(tool: McpTool) -> bool:
        return not (tool.is_read_only or server.table.allows(tool.own_name))

    groups = {
        "": [tool.name for tool in server.tools if not needs_card(tool)],
        ", with a card": [tool.name for tool in server.tools if needs_card(tool)],
    }
    lines = [f"MCP server {server.label}{how}: {listed(names, _MAX_LISTED)}" for how, names in groups.items() if names]
    return lines or [f"MCP server {server.label}: no tools"]

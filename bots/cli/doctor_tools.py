"""The part of `shellhand doctor` that checks MCP servers and skills."""

import json
from pathlib import Path

from bots.app.wiring import Wiring
from core.agent.tokens import estimate_tokens
from core.errors import SettingsError, ShellhandError
from core.ports.model import UserTurn
from core.settings.channels import Channels
from core.settings.channels_file import DEFAULTS
from core.text.wording import count, listed
from core.tools.mcp.call import OfferedTool
from core.tools.mcp.offers import MAX_TOOLS
from core.tools.mcp.results import ServerError
from core.workspace.skills import read_team_skills

_MAX_LISTED = 20


async def check_server(wiring: Wiring, label: str) -> str:
    users = [title for title, rules in wiring.channels.all.items() if label in rules.mcp]
    channels = ["console:doctor" if title == DEFAULTS else title for title in users]
    channel = next((each for each in channels if label in wiring.channels[each].mcp), None)
    if not channel:
        return "no channel lists it under `mcp`"
    async with wiring.core() as core:
        try:
            tools = await core.servers.of(channel)[label].wait()
        except ServerError as error:
            raise ShellhandError(f"{error}.") from error
    if not tools:
        raise SettingsError("it offers no tool that its `tools` setting matches.")
    if len(tools) > MAX_TOOLS:
        raise SettingsError(f"it has {len(tools)} tools, and a channel gets only {MAX_TOOLS}. Pick some with `tools`.")
    tokens = _tokens_in(json.dumps([OfferedTool(tool, None).spec().declaration for tool in tools]))
    names = listed([tool.own_name for tool in tools], _MAX_LISTED)
    return f"{count(len(tools), 'tool')}, about {tokens} a request: {names}; used in {listed(users, _MAX_LISTED)}"


def skill_folders(channels: Channels) -> dict[tuple[Path, ...], str]:
    """Returns each list of folders, with the title of the first table that has it."""
    return {rules.skills: title for title, rules in reversed(channels.all.items()) if rules.skills}


def check_skills(folders: tuple[Path, ...]) -> str:
    team = read_team_skills(folders)
    tokens = _tokens_in("\n".join(skill.line for skill in team.skills))
    names = listed([skill.name for skill in team.skills], _MAX_LISTED) or "none"
    found = f"{count(len(team.skills), 'skill')}, about {tokens} a request: {names}"
    if team.problems:
        raise SettingsError("\n".join([f"{found}. These are left out:", *team.problems]))
    return found


def _tokens_in(text: str) -> str:
    return count(estimate_tokens([UserTurn(text)]), "token")

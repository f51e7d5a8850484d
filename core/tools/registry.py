"""Lists the tools. A new one is a file in this folder, and an entry in `AGENT_TOOLS`."""

from collections.abc import Sequence

from core.tools.ask import Ask
from core.tools.base import ToolCall, Traits
from core.tools.done import Done
from core.tools.edit_file import EditFile
from core.tools.inventory import Inventory
from core.tools.job import Job
from core.tools.keys import Keys
from core.tools.look import Look
from core.tools.mcp.call import McpCall
from core.tools.mcp.offers import SEPARATOR
from core.tools.processes import Kill, Ps
from core.tools.read_chat import ReadChat
from core.tools.remember import Remember
from core.tools.reset import Reset
from core.tools.run import Run
from core.tools.run_code import RunCode
from core.tools.schedule import Schedule
from core.tools.search.tool import Search
from core.tools.share_file import ShareFile
from core.tools.skill import ReadSkill
from core.tools.toolset import Tool, Toolset
from core.tools.undo import Undo
from core.tools.view import View
from core.tools.write_file import WriteFile
from core.values import Thread, ThreadKind

AGENT_TOOLS: list[type[ToolCall]] = [
    Run,
    Keys,
    Job,
    RunCode,
    WriteFile,
    EditFile,
    Search,
    ShareFile,
    View,
    ReadChat,
    Schedule,
    ReadSkill,
    Remember,
    Ask,
    Done,
]
_MANUAL_TOOLS: list[type[ToolCall]] = [Run, Keys, Reset, Undo, Ps, Kill, ShareFile, Inventory]
_TRAITS = {tool.name: tool.traits for tool in [*AGENT_TOOLS, *_MANUAL_TOOLS]}

AGENT_TOOLSET = Toolset(AGENT_TOOLS)
_OTHER_TOOLSETS = {ThreadKind.MANUAL: Toolset(_MANUAL_TOOLS), ThreadKind.ASIDE: Toolset([Look, Done])}


def toolset_for(thread: Thread, of_the_team: Sequence[Tool] = ()) -> Toolset:
    """This is the one place that says which tools a channel's threads have."""
    if thread.kind in _OTHER_TOOLSETS:
        return _OTHER_TOOLSETS[thread.kind]
    return AGENT_TOOLSET.joined_by(of_the_team) if of_the_team else AGENT_TOOLSET


def traits_of(tool_name: str) -> Traits:
    """Events name their tool. A model may have made the name up, and that gets the defaults."""
    return McpCall.traits if SEPARATOR in tool_name else _TRAITS.get(tool_name, Traits())

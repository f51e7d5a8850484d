"""A call to a tool of an MCP server, as a step like any other."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from core.errors import PictureError
from core.events import ActionEnded, McpTool
from core.ports.model import ToolSpec
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.settings.channel_settings import ChannelSettings
from core.text.cutting import clip
from core.tools.base import Action, ToolContext, Traits, failed
from core.tools.mcp.results import Result, ServerError
from core.tools.mcp.server import Server
from core.values import Visual, storable

_ARGUMENTS = TypeAdapter(dict[str, Any])
_MAX_CHARACTERS = 12_000
_MAX_MASKED = 200_000
_MAX_PICTURES = 4
_WITHDRAWN = "the channel's settings no longer offer this tool."


@dataclass(frozen=True)
class OfferedTool:
    tool: McpTool
    server: Server | None  # The settings may have dropped it since the task began.

    def spec(self) -> ToolSpec:
        properties = {"thought": {"type": "string"}, **self.tool.parameters["properties"]}
        return ToolSpec(self.tool.name, self.tool.description, {**self.tool.parameters, "properties": properties})

    def from_arguments(self, arguments: object) -> "McpCall":
        # What is sent must be exactly what is logged and shown.
        given = storable(_ARGUMENTS.validate_python(arguments))
        thought = None if "thought" in self.tool.parameters["properties"] else given.pop("thought", None)
        return McpCall(tool=self.tool, server=self.server, arguments=given, thought=str(thought or ""))


class McpCall(Action):
    """A call has no receipt, so after a crash it is not sent again."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    traits = Traits(ToolLook("🔌 ", "Call this tool?"), needs_sandbox=False, can_be_joined=False)

    tool: McpTool
    server: Server | None = None
    arguments: dict[str, Any]

    @property
    def input(self) -> str:
        return f"{self.tool.name} {json.dumps(self.arguments, ensure_ascii=False)}"

    @property
    def submission(self) -> Submission:
        if self.tool.is_read_only:
            return Submission(self.input, finding=Finding("read", "its server marks it as read-only"))
        reason = f"it may change something through the MCP server {self.tool.server}"
        is_allowed = bool(self.server and self.server.table.allows(self.tool.own_name))
        return Submission(self.input, finding=Finding("risky", reason, (self.tool.name,)), is_allowed=is_allowed)

    def refusal(self, settings: ChannelSettings) -> str | None:
        return None if self._is_offered else _WITHDRAWN

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        if not self.server or not self._is_offered:
            return failed(action, f"not sent: {_WITHDRAWN}")
        try:
            await self.server.wait()
        except ServerError as error:
            return failed(action, f"not sent, since the MCP server {self.tool.server} can't be used: {error}")
        try:
            result = await self.server.call(self.tool.own_name, self.arguments)
        except ServerError as error:
            outcome = "The call's outcome is unknown, and the next call connects anew"
            return failed(action, f"the MCP server {self.tool.server} failed: {error}. {outcome}")
        return await _ending_of(result, action, context)

    @property
    def _is_offered(self) -> bool:
        return bool(self.server and self.server.table.offers(self.tool.own_name))


async def _ending_of(result: Result, action: ActionId, context: ToolContext) -> ActionEnded:
    text = "\n".join(result.texts)
    remarks = ["the tool reports an error" if result.is_error else "ok"]
    if len(text) > _MAX_CHARACTERS:
        remarks.append(f"cut to the first {_MAX_CHARACTERS:,} of {len(text):,} characters, so ask for less")
    visuals = []
    for picture in result.pictures[:_MAX_PICTURES]:
        try:
            visuals.append(await context.gallery.add(picture))
        except PictureError as error:
            remarks.append(f"a picture is not shown: {error}")
    if len(result.pictures) > _MAX_PICTURES:
        remarks.append(f"only the first {_MAX_PICTURES} pictures are shown")
    remarks += [visual.caption for visual in visuals]
    output = clip(context.masker.hide(storable(text[:_MAX_MASKED])), _MAX_CHARACTERS)
    status = "; ".join(remarks)
    return ActionEnded(action=action.seq, ok=not result.is_error, output=output, status=status, visual=_as_one(visuals))


def _as_one(visuals: list[Visual]) -> Visual | None:
    pictures = tuple(picture for visual in visuals for picture in visual.pictures)
    return Visual(pictures=pictures, caption="; ".join(visual.caption for visual in visuals)) if visuals else None

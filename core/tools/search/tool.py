"""The `search` tool."""

from pydantic import Field

from core.errors import SearchError
from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.ports.search import SearchHit
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.settings.channel_settings import ChannelSettings
from core.settings.network import PUBLIC
from core.text.cutting import one_line
from core.text.escapes import plain_text
from core.text.wording import count
from core.tools.base import Action, Text, ToolContext, Traits, failed


class Search(Action):
    """Search the web."""

    name = "search"
    needs = "web"
    aliases = ("googlesearch", "websearch")
    traits = Traits(ToolLook("🔎 "), needs_sandbox=False, can_be_joined=False)

    query: Text = Field(pattern=r"\S", max_length=500)

    @property
    def input(self) -> str:
        return self.query

    @property
    def submission(self) -> Submission:
        return Submission(self.query, finding=Finding("read", "only searches the web"))

    def refusal(self, settings: ChannelSettings) -> str | None:
        if PUBLIC in settings.network:
            return None
        return 'this channel may not search the web. That takes "public" in its `network` setting.'

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        try:
            hits = await context.search(self.query)
        except SearchError as error:
            return failed(action, f"the search failed: {error}")
        output = "\n".join(_describe(number, hit) for number, hit in enumerate(hits, 1))
        status = count(len(hits), "result") if hits else "no results"
        return ActionEnded(action=action.seq, ok=True, output=output, status=status)


def _describe(number: int, hit: SearchHit) -> str:
    return f"{number}. {_one_line(hit.title)}\n   {_one_line(hit.link)}\n   {_one_line(hit.snippet)}"


def _one_line(text: str) -> str:
    return one_line(plain_text(text), 400)

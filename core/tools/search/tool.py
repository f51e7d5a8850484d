from pydantic import Field

from core.errors import SearchError
from core.events import ActionEnded
from core.ports.sandbox import ActionId
from core.ports.search import SearchHit
from core.risk.submission import Submission
from core.text.cutting import clip
from core.text.escapes import plain_text
from core.text.wording import count
from core.tools.base import Action, Text, ToolContext


class Search(Action):
    """Search the web. Returns titles, links and snippets."""

    name = "search"
    aliases = ("googlesearch", "websearch")
    needs_sandbox = can_be_joined = False

    query: Text = Field(pattern=r"\S", max_length=500)

    @property
    def input(self) -> str:
        return self.query

    @property
    def submission(self) -> Submission:
        return Submission(self.query, language="query")

    async def perform(self, action: ActionId, means: ToolContext) -> ActionEnded:
        try:
            hits = await means.search(self.query)
        except SearchError as error:
            return ActionEnded(action=action.seq, ok=False, output="", status=f"the search failed: {error}")
        output = "\n".join(_listed(number, hit) for number, hit in enumerate(hits, 1))
        return ActionEnded(
            action=action.seq, ok=True, output=output, status=count(len(hits), "result") if hits else "no results"
        )


def _listed(number: int, hit: SearchHit) -> str:
    title, link, snippet = (
        clip(" ".join(plain_text(text).split()), 400) for text in (hit.title, hit.link, hit.snippet)
    )
    return f"{number}. {title}\n   {link}\n   {snippet}"

"""An `[mcp.NAME]` table of the settings file."""

from fnmatch import fnmatchcase
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, model_validator

from core.settings.channel_settings import MAY_BE_ONE, list_of
from core.settings.named_table import NamedTable, names_a_variable
from core.settings.urls import parse_url


def _check_url(text: str) -> str:
    url = parse_url(text.strip(), "http", "https")
    if not url:
        raise ValueError("should be an address that starts with http:// or https://")
    if url.password:
        raise ValueError("can't hold a password. Use token_env")
    return text.strip()


def _check_command(text: str) -> str:
    if "\u00a0" in text:  # Text that was copied from a web page has these, and the shell takes them for letters.
        raise ValueError("has no-break spaces, so type its spaces again")
    return text


ToolPatterns = Annotated[tuple[str, ...], list_of('names of tools, such as ["get_*", "close"]', bool), MAY_BE_ONE]


class McpTable(NamedTable):
    noun = "MCP server"
    example_label = "tickets"
    needs: ClassVar = {}

    command: Annotated[str, AfterValidator(_check_command)] | None = None
    url: Annotated[str, AfterValidator(_check_url)] | None = None
    token_env: Annotated[str, names_a_variable("the token", "TICKETS_TOKEN")] | None = None
    tools: ToolPatterns = ("*",)
    allow: ToolPatterns = ()

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either command, which runs in the sandbox, or url")
        if self.command and self.token_env:
            raise ValueError("can have token_env only with url. Give a command its token through `credentials`")
        return self

    def offers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tools)

    def allows(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.allow)

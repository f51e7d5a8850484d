"""A `[models.NAME]` table of the settings file."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator
from yarl import URL

from core.settings.channel_settings import Switch
from core.settings.model_address import is_anthropic, is_claude
from core.settings.named_table import NamedTable, names_a_variable
from core.settings.urls import WebAddress
from core.settings.user_files import Lowered

Api = Annotated[Literal["responses", "chat", "anthropic", "text"], Lowered]


def _refuse_password(url: str) -> str:
    if URL(url).password:
        raise ValueError("can't hold a password. Use key_env")
    return url


class ModelTable(NamedTable):
    noun = "model"
    example_label = "main"
    needs: ClassVar = {"name": 'the model\'s id on its server, as in name = "claude-sonnet-5-6"'}

    name: str
    api: Api | None = None
    url: Annotated[WebAddress, AfterValidator(_refuse_password)] | None = None
    key_env: Annotated[str, names_a_variable("the key", "ANTHROPIC_API_KEY")] | None = None
    images: Switch | None = None  # With None, pictures are tried.

    @property
    def is_anthropic(self) -> bool:
        if self.api:
            return self.api == "anthropic"
        return is_anthropic(URL(self.url)) if self.url else is_claude(self.name)

    @property
    def usual_key_variable(self) -> str:
        return "ANTHROPIC_API_KEY" if self.is_anthropic else "OPENAI_API_KEY"

    @property
    def key_variable(self) -> str | None:
        """A server at an address of its own gets no key that was not named for it."""
        return self.key_env or (None if self.url else self.usual_key_variable)

"""A `[models.NAME]` table of the settings file."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict
from yarl import URL

from core.settings.channel_settings import VARIABLE_NAME, Switch
from core.settings.model_address import is_anthropic, is_claude
from core.settings.urls import WebAddress
from core.settings.user_files import Lowered

MODEL_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")

Api = Annotated[Literal["responses", "chat", "anthropic", "text"], Lowered]


def _check_variable_name(name: str) -> str:
    if not VARIABLE_NAME.fullmatch(name):
        raise ValueError('should be the name of the variable that holds the key, such as "ANTHROPIC_API_KEY"')
    return name


def _refuse_password(url: str) -> str:
    if URL(url).password:
        raise ValueError("can't hold a password. Use key_env")
    return url


class ModelTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    api: Api | None = None
    url: Annotated[WebAddress, AfterValidator(_refuse_password)] | None = None
    key_env: Annotated[str, AfterValidator(_check_variable_name)] | None = None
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

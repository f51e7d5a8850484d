"""How a model is reached, whether the environment names it or the settings file."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from yarl import URL

from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.environment import Settings, has_only_token_characters, variable_in
from core.settings.model_address import ANTHROPIC_URL, OPENAI_URL, deployment_in, likely_api
from core.settings.model_table import ModelTable
from core.settings.named_table import shown_name

_DEFAULT_OPENAI_MODEL = "gpt-6.2-sol"
_DEFAULT_ANTHROPIC_MODEL = "claude-sonnet-5-6"


@dataclass(frozen=True)
class SettingNames:
    """An error tells people to check one of these."""

    name: str = "SHELLHAND_MODEL"
    api: str = "SHELLHAND_MODEL_API"
    url: str = "OPENAI_BASE_URL"
    key: str = "OPENAI_API_KEY"


@dataclass(frozen=True)
class ModelAccess:
    name: str
    url: URL
    key: str | None = field(default=None, repr=False)
    named_api: str | None = None
    images: bool | None = None
    setting_names: SettingNames = SettingNames()
    is_from_file: bool = False

    @property
    def api(self) -> str:
        return self.named_api or likely_api(self.url)

    @property
    def origin(self) -> str:
        """Tells this model's replies from those of any other, even one of the same name on another server."""
        identity = (self.name, self.url.host, self.url.port, self.url.path, self.api == "anthropic")
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:12]


def environment_model(settings: Settings) -> ModelAccess:
    if settings.uses_anthropic:
        return ModelAccess(
            name=settings.shellhand_model or _DEFAULT_ANTHROPIC_MODEL,
            url=URL(settings.anthropic_base_url or ANTHROPIC_URL),
            key=settings.variable("ANTHROPIC_API_KEY"),
            named_api="anthropic",
            setting_names=SettingNames(url="ANTHROPIC_BASE_URL", key="ANTHROPIC_API_KEY"),
        )
    url = URL(settings.openai_base_url or OPENAI_URL)
    name = settings.shellhand_model or deployment_in(url) or _DEFAULT_OPENAI_MODEL
    return ModelAccess(name, url, settings.variable("OPENAI_API_KEY"), settings.shellhand_model_api)


def named_model(label: str, table: ModelTable, settings: Settings) -> ModelAccess:
    title = f"models.{label}"
    return ModelAccess(
        name=table.name,
        url=URL(table.url or _usual_url(table, settings)),
        key=settings.variable(table.key_variable) if table.key_variable else None,
        named_api="anthropic" if table.is_anthropic else table.api,
        images=table.images,
        setting_names=SettingNames(
            name=f"{title}.name", api=f"{title}.api", url=f"{title}.url", key=table.key_variable or f"{title}.key_env"
        ),
        is_from_file=True,
    )


def check_keys(channels: Channels, variables: Mapping[str, str]) -> None:
    """A spare model's key must not be found missing on the day that the first model is down."""
    for label in channels.model_labels_in_use:
        variable = channels.named.models[label].key_variable
        if not variable:
            continue
        key = variable_in(variables, variable)
        if not key:
            named = shown_name(variable, "key_env")
            raise SettingsError(f"[models.{label}] needs its key in {named}, which is not set. Put it in .env.")
        if not has_only_token_characters(key):
            raise SettingsError(f"{variable} holds a space or an unusual character. Copy it again.")


def _usual_url(table: ModelTable, settings: Settings) -> str:
    """The environment's key goes to the environment's address, and any other key to the model's maker."""
    makers_url = ANTHROPIC_URL if table.is_anthropic else OPENAI_URL
    if table.key_variable != table.usual_key_variable:
        return makers_url
    return (settings.anthropic_base_url if table.is_anthropic else settings.openai_base_url) or makers_url

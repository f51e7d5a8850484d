"""The one file that knows every part."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from openai import AsyncOpenAI

from bots.cli.platform import Platform
from bots.cli.progress import image_progress, say
from core.channels import Channels, ChannelSettings
from core.desk import Desk, OpenDesk
from core.errors import SettingsError
from core.models.api import connect
from core.models.chat_completions import ChatCompletionsModel
from core.models.local.model import LocalModel, serve_local_model
from core.models.local.weights import check_extra, fetch_weights
from core.models.prices import PricedModel
from core.models.responses import ResponsesModel
from core.models.text import TextModel
from core.ports import Chat, Model
from core.search import WebSearch
from core.settings import ENV_FILE, Settings
from core.store.database import Listener, opened
from core.user_files import make_private
from sandboxes.pool import SandboxPool
from sandboxes.providers.local.image import ensure_image
from sandboxes.providers.registry import check, kind_of

_MODEL_APIS: dict[str, Callable[[AsyncOpenAI, str], Model]] = {
    "responses": ResponsesModel,
    "chat": ChatCompletionsModel,
    "text": TextModel,
}


@dataclass
class Wiring:
    settings: Settings
    channels: Channels

    def __post_init__(self) -> None:
        self.settings = self.settings.passing_on(name for rules in self.channels.all.values() for name in rules.env)

    @classmethod
    def load(cls) -> "Wiring":
        if ENV_FILE.is_file():
            make_private(ENV_FILE)
        settings = Settings.load()
        return cls(settings, Channels.load(settings.shellhand_config))

    @property
    def shared_files(self) -> Path:
        """Where the console puts what the agent shares."""
        return self.settings.shellhand_home / "shared"

    def platforms(self) -> list[Platform]:
        from bots.discord.bot import DiscordBot  # Their libraries are slow to load, and the console needs neither.
        from bots.slack.bot import SlackBot

        return [SlackBot(self.settings), DiscordBot(self.settings)]

    def check_sandboxes(self, channels: dict[str, ChannelSettings]) -> list[str]:
        """Returns what can't be enforced."""
        return [f"{title}: {warning}" for title, rules in channels.items() for warning in check(rules, self.settings)]

    def is_local(self, rules: ChannelSettings) -> bool:
        return kind_of(rules, self.settings) == "local"

    def prepare_image(self) -> None:
        """Like `prepare_model`, this runs before the event loop, where Ctrl+C simply ends it."""
        with _cache_errors(self.settings), image_progress() as progress:
            ensure_image(self.settings, progress)

    def prepare_model(self) -> None:
        if self.settings.uses_local_model:
            check_extra()
            with _cache_errors(self.settings):
                weights = fetch_weights(self.settings.shellhand_cache, say)
            say(f"Using a small local model ({weights.stem}). A stronger one is one setting away: OPENAI_API_KEY.")

    @asynccontextmanager
    async def model(self) -> AsyncIterator[Model]:
        settings = self.settings
        if settings.uses_local_model:
            async with serve_local_model(weights := fetch_weights(settings.shellhand_cache, say)) as client:
                yield (TextModel if settings.model_api == "text" else LocalModel)(client, weights.stem)
        else:
            key = settings.openai_api_key.get_secret_value() if settings.openai_api_key else None
            async with connect(settings.openai_base_url, key) as client:
                model = _MODEL_APIS[settings.model_api](client, settings.model_name)
                yield PricedModel(model, settings.openai_base_url, has_key=bool(key))

    @asynccontextmanager
    async def core(self, *listeners: Listener) -> AsyncIterator[OpenDesk]:
        """The parts that all platforms share."""
        async with AsyncExitStack() as stack:
            database = await stack.enter_async_context(opened(self.settings))
            database.listeners += listeners
            model = await stack.enter_async_context(self.model())
            sandboxes = SandboxPool(self.settings, self.channels)
            stack.push_async_callback(sandboxes.close)

            @asynccontextmanager
            async def open_desk(chat: Chat) -> AsyncIterator[Desk]:
                desk = Desk(chat, database, model, WebSearch(self.settings), sandboxes.get, self.channels)
                try:
                    yield desk
                finally:
                    await desk.close()

            yield open_desk

    @asynccontextmanager
    async def desk(self, chat: Chat) -> AsyncIterator[Desk]:
        async with self.core() as open_desk, open_desk(chat) as desk:
            yield desk


@contextmanager
def _cache_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(f"{settings.shellhand_cache} can't be used: {error}. Check SHELLHAND_CACHE.") from None

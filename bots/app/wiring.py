"""The one file that knows every part."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from openai import AsyncOpenAI

from bots.app.progress import image_progress, say
from bots.app.reloading import Contents, contents_of_files, keep_reloading
from bots.discord import files as discord_files
from bots.platform import Platform
from bots.slack import files as slack_files
from core.agent.loop import Agent
from core.desk import Desk
from core.dispatch.hearing import OwnHearing
from core.errors import SettingsError
from core.models.api import connect
from core.models.chat_completions import ChatCompletionsModel
from core.models.local.model import LocalModel, serve_local_model
from core.models.local.weights import check_extra, fetch_weights
from core.models.prices import PricedModel
from core.models.responses import ResponsesModel
from core.models.text import TextModel
from core.models.uncut import UncutModel
from core.ports.chat import Chat
from core.ports.dispatcher import Drive, Hearing, Peers
from core.ports.model import Model
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.env_file import ENV_FILE
from core.settings.environment import Settings
from core.settings.user_files import make_private
from core.store.audiences import Audiences
from core.store.database import Database, opened
from core.store.engines import database_url, is_postgres
from core.store.turns import Turns
from core.store.upkeep import Upkeep
from core.tools.search.services import WebSearch
from core.values import Attachment
from sandboxes.client.pool import SandboxPool
from sandboxes.providers.identity import share_identity
from sandboxes.providers.local.image import ensure_image
from sandboxes.providers.registry import check, kind_of, remarks_on

_MODEL_APIS: dict[str, Callable[[AsyncOpenAI, str], Model]] = {
    "responses": ResponsesModel,
    "chat": ChatCompletionsModel,
    "text": TextModel,
}


@dataclass
class Wiring:
    settings: Settings
    channels: Channels
    loaded_from: Contents = (None, None)

    def __post_init__(self) -> None:
        self.settings.pass_on(self.channels.passed_on)
        self.channels.everyone = frozenset(map(str, self.settings.discord_guilds))

    @classmethod
    def load(cls) -> "Wiring":
        if ENV_FILE.is_file():
            make_private(ENV_FILE)
        settings = Settings.load()
        contents = contents_of_files(settings)  # First, so that a change meanwhile is noticed.
        return cls(settings, Channels.load(settings.shellhand_config), contents)

    @property
    def shared_files(self) -> Path:
        """Where the console puts what the agent shares."""
        return self.settings.shellhand_home / "shared"

    @property
    def has_workers(self) -> bool:
        return is_postgres(database_url(self.settings))

    def platforms(self) -> list[Platform]:
        from bots.discord.bot import DiscordBot  # Their libraries are slow to load, and the console needs neither.
        from bots.slack.bot import SlackBot

        return [SlackBot(self.settings), DiscordBot(self.settings)]

    def check_sandboxes(self, channels: dict[str, ChannelSettings], has_peers: bool = False) -> list[str]:
        """Raises for what can't work, and returns what is worth knowing."""
        for rules in channels.values():
            check(rules, self.settings, self.settings.variables)
        found = {title: remarks_on(rules, self.settings, has_peers) for title, rules in channels.items()}
        return [f"{title}: {remark}" for title, remarks in found.items() for remark in remarks]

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
                model = UncutModel(model) if settings.openai_base_url else model  # OpenAI refuses what is too long.
                yield PricedModel(model, settings.openai_base_url, has_key=bool(key))

    @asynccontextmanager
    async def core(self) -> AsyncIterator["Core"]:
        async with opened(self.settings) as database:
            if self.settings.database_url:  # It may be shared, or outlast SHELLHAND_HOME.
                await share_identity(self.settings.shellhand_home, Upkeep(database).agree_on)
            await Audiences(database, self.channels).recall()
            sandboxes = SandboxPool(self.settings, self.channels)
            reloading = asyncio.create_task(keep_reloading(self.settings, self.channels, self.loaded_from))
            try:
                yield Core(self, database, sandboxes)
            finally:
                reloading.cancel()
                await sandboxes.close()

    @asynccontextmanager
    async def desk(self, chat: Chat) -> AsyncIterator[Desk]:
        """A console's, which drives its own threads on any database."""
        async with self.core() as core, self.model() as model, core.desk(chat, core.driver(model), model.name) as desk:
            yield desk

    def download(self, platform: str, attachment: Attachment) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        if platform == "discord":
            return discord_files.fetch(self.settings.discord_api_url, attachment)
        token = self.settings.slack_bot_token
        return slack_files.fetch(token.get_secret_value() if token else "", self.settings.slack_api_url, attachment)


@dataclass(frozen=True)
class Core:
    """The parts that all of a process's platforms share."""

    wiring: Wiring
    database: Database
    sandboxes: SandboxPool
    hearing: OwnHearing = field(default_factory=OwnHearing)

    def driver(self, model: Model, hearing: Hearing | None = None) -> Drive:
        """A worker hears only through other processes."""
        settings, channels = self.wiring.settings, self.wiring.channels
        turns = Turns(self.database, settings.shellhand_max_tasks)
        search, hearing = WebSearch(settings), hearing or self.hearing
        return Agent(self.wiring.download, turns, model, search, self.sandboxes.get, channels, hearing).drive

    @asynccontextmanager
    async def desk(self, chat: Chat, drive: Drive, model_name: str, peers: Peers | None = None) -> AsyncIterator[Desk]:
        channels, is_caught_up = self.wiring.channels, self.hearing.of(chat.platform)
        desk = Desk(chat, self.database, drive, model_name, self.sandboxes.get, channels, is_caught_up, peers)
        try:
            yield desk
        finally:
            await desk.close()


@contextmanager
def _cache_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(f"{settings.shellhand_cache} can't be used: {error}. Check SHELLHAND_CACHE.") from None

"""The one file that knows every part."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bots.app.models import ModelPool, open_models
from bots.app.progress import image_progress
from bots.app.reloading import Contents, contents_of_files, keep_reloading
from bots.console.files import ConsoleFiles
from bots.console.refs import is_own
from bots.discord import files as discord_files
from bots.platform import Platform
from bots.slack import files as slack_files
from bots.stderr import say
from core.agent.loop import drive
from core.agent.runtime import Services
from core.chat.inbound.visitors import Visitors
from core.credentials.gatekeeper import Gatekeeper
from core.credentials.sweeping import keep_sweeping
from core.desk import Desk
from core.dispatch.background import in_background
from core.dispatch.catch_up import LocalCatchUp
from core.errors import SettingsError
from core.models.local.weights import check_extra, fetch_weights
from core.ports.chat import Chat
from core.ports.dispatcher import CatchUp, Drive, Peers
from core.ports.model import ENVIRONMENT_MODEL, Models
from core.ports.rooms import Rooms
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.credential_secrets import check_secrets
from core.settings.env_file import ENV_FILE
from core.settings.environment import KEY_VARIABLES, Settings
from core.settings.user_files import make_private
from core.store.database import Database
from core.store.engines import database_url, is_postgres
from core.store.opening import open_database
from core.store.sqlite_file import SqliteFile
from core.thread.log import ThreadLogs
from core.thread.privacy import Audiences
from core.thread.slots import TaskSlots
from core.tools.mcp.pool import ServerPool
from core.tools.search.services import WebSearch
from core.values import CONSOLE, Attachment, Thread
from sandboxes.client.pool import SandboxPool
from sandboxes.providers.identity import share_identity
from sandboxes.providers.local.image import ensure_image
from sandboxes.providers.registry import check_settings, kind_of, startup_warnings


@dataclass
class Wiring:
    settings: Settings
    channels: Channels
    loaded_from: Contents = field(default_factory=Contents)
    local_weights: Path | None = None  # The local model is used only once it has been prepared.
    console_files: ConsoleFiles = field(default_factory=ConsoleFiles)
    is_attended: bool = True  # Someone can answer the agent's questions.
    takes_webhooks: bool = False

    def __post_init__(self) -> None:
        self.settings.adopt(self.channels)
        self.channels.everyone = frozenset(map(str, self.settings.discord_guilds))

    @classmethod
    def load(cls) -> "Wiring":
        if ENV_FILE.is_file():
            make_private(ENV_FILE)
        settings = Settings.load()
        contents = contents_of_files(settings)  # These are read first, so that a change meanwhile is noticed.
        return cls(settings, Channels.load(settings.shellhand_config), contents)

    @property
    def shared_files(self) -> Path:
        """The folder where the console puts the files that the agent shares."""
        return self.settings.shellhand_home / "shared"

    @property
    def has_workers(self) -> bool:
        return is_postgres(database_url(self.settings))

    def platforms(self) -> list[Platform]:
        """Returns those that have a token. Their libraries are slow to load, so no other's is."""
        platforms: list[Platform] = []
        if self.settings.slack_bot_token or self.settings.slack_app_token:
            from bots.slack.bot import SlackBot

            platforms.append(SlackBot(self.settings))
        if self.settings.discord_token:
            from bots.discord.bot import DiscordBot

            platforms.append(DiscordBot(self.settings))
        return platforms

    def check_sandboxes(self, channels: dict[str, ChannelSettings], has_peers: bool = False) -> list[str]:
        """Raises `SettingsError` for what can't work, and returns warnings about the rest."""
        for rules in channels.values():
            check_settings(rules, self.settings, self.settings.variables)
            check_secrets(self.channels, rules.credentials, self.settings.variables)
        warnings = []
        for title, rules in channels.items():
            warnings += [f"{title}: {warning}" for warning in startup_warnings(rules, self.settings, has_peers)]
        return warnings

    def is_local(self, rules: ChannelSettings) -> bool:
        return kind_of(rules, self.settings) == "local"

    def needs_local_model(self, channel: str) -> bool:
        return self.settings.uses_local_model and not self.channels[channel].model

    def prepare_image(self) -> None:
        """Like `prepare_local_model`, this runs before the event loop, where Ctrl+C simply ends it."""
        with _cache_errors(self.settings), image_progress() as progress:
            ensure_image(self.settings, progress)

    def prepare_local_model(self) -> None:
        check_extra()
        with _cache_errors(self.settings):
            self.local_weights = fetch_weights(self.settings.shellhand_cache, say)
        name = self.local_weights.stem
        say(f"Using a small local model ({name}). A stronger one is one setting away: {KEY_VARIABLES}.")

    def models(self) -> AbstractAsyncContextManager[ModelPool]:
        return open_models(self.settings, self.channels, self.local_weights)

    @asynccontextmanager
    async def core(self) -> AsyncIterator["Core"]:
        async with open_database(self.settings) as database, AsyncExitStack() as stack:
            file = None if self.has_workers else SqliteFile(database)
            if file:
                stack.push_async_callback(_rescue_at_the_end, file)
            if self.settings.database_url:  # Such a database may be shared, or outlast SHELLHAND_HOME.
                await self.share_identity(database)
            await Audiences(database, self.channels).load()
            logs = ThreadLogs(database, self.settings.masker)
            gatekeeper = Gatekeeper(logs, self.channels, lambda channel: sandboxes.get(channel), _can_show_cards)
            sandboxes: SandboxPool = SandboxPool(self.settings, self.channels, gatekeeper)
            stack.push_async_callback(sandboxes.close)
            stack.push_async_callback(gatekeeper.close)
            servers = ServerPool(self.settings, self.channels, sandboxes.get)
            stack.push_async_callback(servers.close)
            sweeping = partial(keep_sweeping, logs, self.channels, _can_show_cards)
            await stack.enter_async_context(in_background("held writes", sweeping))
            reloading = partial(keep_reloading, self.settings, self.channels, self.loaded_from, self.takes_webhooks)
            await stack.enter_async_context(in_background("reloading", reloading))
            await stack.enter_async_context(in_background("database log", database.condition.keep_logging))
            yield Core(self, logs, sandboxes, servers, file)

    async def share_identity(self, database: Database) -> None:
        """Agrees with the database on what marks containers as this bot's."""

        async def agree_on(name: str, proposal: str) -> str:
            return await database.run(lambda db: db.facts.set_default(name, proposal))

        await share_identity(self.settings.shellhand_home, agree_on)

    @asynccontextmanager
    async def desk(self, chat: Chat) -> AsyncIterator[Desk]:
        """Opens a console's desk, which drives its own threads on any database."""
        async with (
            self.core() as core,
            self.models() as models,
            core.desk(chat, core.driver(models.get), models.get(ENVIRONMENT_MODEL).name) as desk,
        ):
            yield desk

    def open_rooms(self, platform: str) -> AbstractAsyncContextManager[Rooms]:
        if platform == "discord":
            from bots.discord.rooms import open_discord_rooms  # A platform's library is slow to load.

            return open_discord_rooms(self.settings)
        from bots.slack.rooms import open_slack_rooms

        return open_slack_rooms(self.settings)

    def download(self, platform: str, attachment: Attachment) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        if platform == CONSOLE:
            return self.console_files.stream(attachment)
        if platform == "discord":
            return discord_files.stream(self.settings, attachment)
        token = self.settings.slack_bot_token
        return slack_files.fetch(token.get_secret_value() if token else "", self.settings.slack_api_url, attachment)


@dataclass(frozen=True)
class Core:
    """The parts that all of a process's platforms share."""

    wiring: Wiring
    logs: ThreadLogs
    sandboxes: SandboxPool
    servers: ServerPool
    file: SqliteFile | None
    catch_up: LocalCatchUp = field(default_factory=LocalCatchUp)
    visitors: dict[str, Visitors] = field(default_factory=dict)  # Each platform that is connected has an entry.

    @property
    def database(self) -> Database:
        return self.logs.database

    async def keep_networks(self) -> None:
        async def used_channels() -> list[str]:
            return await self.database.run(lambda db: [*db.threads.channels("slack"), *db.threads.channels("discord")])

        await self.sandboxes.keep_networks(used_channels)

    def driver(self, models: Models, catch_up: CatchUp | None = None) -> Drive:
        """A worker passes its own `catch_up`, since it hears of the platforms only through other processes."""
        settings = self.wiring.settings
        services = Services(
            logs=self.logs,
            slots=TaskSlots(self.logs, settings.shellhand_max_tasks),
            channels=self.wiring.channels,
            models=models,
            sandboxes=self.sandboxes.get,
            search=WebSearch(settings),
            servers=self.servers,
            download=self.wiring.download,
            open_rooms=self.wiring.open_rooms,
            catch_up=catch_up or self.catch_up,
            is_attended=self.wiring.is_attended,
        )
        return partial(drive, services)

    @asynccontextmanager
    async def desk(self, chat: Chat, drive: Drive, model_name: str, peers: Peers | None = None) -> AsyncIterator[Desk]:
        desk = Desk(
            chat=chat,
            logs=self.logs,
            channels=self.wiring.channels,
            sandboxes=self.sandboxes.get,
            drive=drive,
            model_name=model_name,
            is_caught_up=self.catch_up.flag_for(chat.platform),
            open_rooms=self.wiring.open_rooms,
            addresses=self.wiring.settings.browser_addresses,
            peers=peers,
        )
        async with desk.opened():
            self.visitors[chat.platform] = desk.visitors
            try:
                yield desk
            finally:
                self.visitors.pop(chat.platform, None)


def _can_show_cards(thread: Thread) -> bool:
    """A console's thread is shown only by its own process."""
    return thread.platform != CONSOLE or is_own(thread)


async def _rescue_at_the_end(file: SqliteFile) -> None:
    if problem := await file.rescue_if_lost():
        say(problem)


@contextmanager
def _cache_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(f"{settings.shellhand_cache} can't be used: {error}. Check SHELLHAND_CACHE.") from None

"""Checks the Slack settings, and asks Slack about the tokens. With a bad token, the SDK would retry for ever."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import NotSlackError, SlackRefusedError, slack_errors
from bots.slack.manifest import OPTIONAL_SCOPES, SCOPES
from core.errors import ChatUnavailableError, SettingsError
from core.settings.environment import Settings


@dataclass(frozen=True)
class Identity:
    user: str
    bot: str | None
    team: str
    organisation: str | None
    workspace: str
    scopes: frozenset[str]

    @property
    def scope_problem(self) -> str | None:
        missing = [scope for scope in SCOPES if scope not in self.scopes]
        if not missing:
            return None
        return f"The Slack app lacks {', '.join(missing)}. Add that under OAuth, and reinstall the app."


def bot_token(settings: Settings) -> str:
    """Returns the bot's token. Raises `SettingsError` unless the Slack settings are complete."""
    bot = settings.slack_bot_token.get_secret_value() if settings.slack_bot_token else ""
    app = settings.slack_app_token.get_secret_value() if settings.slack_app_token else ""
    problems = []
    if not bot:
        problems.append("SLACK_BOT_TOKEN is not set. `shellhand setup slack` shows how to get one.")
    elif bot.startswith(("xapp-", "xoxp-")):
        problems.append("SLACK_BOT_TOKEN holds another kind of token. The bot's starts with xoxb-.")
    if app.startswith("xox"):
        problems.append("SLACK_APP_TOKEN holds another kind of token. The app-level one starts with xapp-.")
    elif bot and not app and not settings.slack_signing_secret:
        problems.append("SLACK_APP_TOKEN is not set. Set it for Socket Mode, or SLACK_SIGNING_SECRET for HTTP events.")
    elif bot and not app and not settings.port:
        problems.append("PORT is not set. Slack's HTTP events need it.")
    if problems:
        raise SettingsError("\n".join(problems))
    return bot


async def identify(client: AsyncWebClient) -> Identity:
    with _blame_variable("SLACK_BOT_TOKEN", "Copy the Bot User OAuth Token from the app's OAuth & Permissions page."):
        answer = await client.auth_test()
    listed = next((value for name, value in answer.headers.items() if name.lower() == "x-oauth-scopes"), None)
    granted = [*SCOPES, *OPTIONAL_SCOPES] if listed is None else listed.replace(" ", "").split(",")
    return Identity(
        user=answer["user_id"],
        bot=answer.get("bot_id"),
        team=answer["team_id"],
        organisation=answer.get("enterprise_id"),
        workspace=answer.get("team") or answer["team_id"],
        scopes=frozenset(granted),
    )


async def socket_url(client: AsyncWebClient, app_token: str) -> str:
    with _blame_variable(
        "SLACK_APP_TOKEN", "Make one with connections:write under Basic Information, App-Level Tokens."
    ):
        answer = await client.apps_connections_open(app_token=app_token)
    return str(answer["url"])


@contextmanager
def _blame_variable(variable: str, fix: str) -> Iterator[None]:
    try:
        with slack_errors():
            yield
    except SlackRefusedError as error:
        raise SettingsError(f"Slack refused {variable} ({error.code}). {fix}") from None
    except ChatUnavailableError as error:
        if isinstance(error, NotSlackError) and error.status == HTTPStatus.NOT_FOUND:
            raise SettingsError("Slack's API is not at that address (HTTP 404). Check SLACK_API_URL.") from None
        raise ChatUnavailableError(f"{error}. Check the network and SLACK_API_URL.") from None

"""`shellhand setup github` checks a token or a GitHub App's key, and writes the settings for it."""

import asyncio
import re
from pathlib import Path

import tomlkit
from pydantic import ValidationError

from bots.setup_prompts import read_answer, save_variable
from bots.stderr import say
from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.credential_secrets import parse_app_key
from core.settings.credential_table import CredentialTable
from core.settings.env_file import ENV_FILE
from core.settings.environment import Settings
from core.settings.repos import Repo
from core.settings.user_files import read_text
from sandboxes.network.credentials.github_api import GitHubError, app_jwt, call_github
from sandboxes.network.credentials.github_app import AppTokens

_INTRODUCTION = """\
shellhand keeps the secret itself. A sandbox gets only a placeholder, and each write waits for approval.
Make one of these, and let it read and write Contents and Pull requests:

  a token:       https://{host}/settings/personal-access-tokens/new
  a GitHub App:  https://{host}/settings/apps/new (then install it, and generate its private key)
"""
_APP_ID = re.compile(r"[0-9]{1,12}|Iv[\w.]{4,30}")


def run_setup_github(host: str) -> None:
    settings = Settings.load()
    path = settings.settings_file
    text = read_text(path) if path.exists() else ""
    if text:
        Channels.load(path)  # A broken file is reported before anything is asked.
    table = _table_for(host.lower().removeprefix("https://").rstrip("/"))
    say(_INTRODUCTION.format(host=table.hosts[0]))
    answer = read_answer("The token, or the App's id (not shown): ", is_secret=True)
    if not answer:
        say("Nothing was given, so nothing is changed. Run this again when you have it.")
        return
    if _APP_ID.fullmatch(answer):
        table = table.model_copy(update={"app_id": answer, "app_key_env": table.env.replace("TOKEN", "APP_KEY")})
        secret = _ask_for_key()
    else:
        secret = _checked_token(answer)
    say(asyncio.run(_identify(table, secret)))
    repos = _ask_for_repos(table)
    asyncio.run(_check_access(table, secret, repos))
    changed = _with_credential(text, table, repos)
    settings.adopt(Channels.parse(changed))  # This refuses a file that passes the same variable in with `env`.
    save_variable(table.secret_variable, secret)
    _write(path, changed)
    say(f"Saved in {ENV_FILE} and {path}. To keep it to some channels, move `credentials` from [defaults] to them.")


def _table_for(host: str) -> CredentialTable:
    if host == "github.com":
        return CredentialTable(env="GITHUB_TOKEN", hosts=(host, "api.github.com"))
    try:
        return CredentialTable(env="GITHUB_ENTERPRISE_TOKEN", hosts=(host,))
    except ValidationError:
        raise SettingsError("--host takes the name of a GitHub Enterprise server, such as git.example.com.") from None


def _checked_token(answer: str) -> str:
    if not re.fullmatch(r"[\w.-]{8,}", answer, re.ASCII):
        raise SettingsError("That is neither a token nor an App's id. Copy it again. Nothing was saved.")
    return answer


def _ask_for_key() -> str:
    """Returns the key on one line, as `.env` holds it."""
    name = read_answer("The file with the App's private key (.pem): ", is_secret=False).strip("'\"")
    if not name:
        raise SettingsError("A GitHub App needs its private key. Nothing was saved.")
    key = "\\n".join(line.strip() for line in read_text(Path(name).expanduser()).strip().splitlines())
    parse_app_key(key, name)
    return key


async def _identify(table: CredentialTable, secret: str) -> str:
    try:
        if table.app_id:
            return f"That is the App {(await call_github(table, app_jwt(table, secret), '/app'))['name']}."
        return f"That token acts as {(await call_github(table, secret, '/user'))['login']}."
    except GitHubError as error:
        raise SettingsError(f"{error} Nothing was saved.") from None


def _ask_for_repos(table: CredentialTable) -> list[Repo]:
    answer = read_answer("Repositories to work in, such as acme/shop (Enter for none): ", is_secret=False)
    repos = []
    for name in re.findall(r"[^\s,]+", answer):
        repo = Repo.parse(name if "://" in name else f"https://{table.hosts[0]}/{name.removesuffix('.git')}.git")
        if not repo or repo.path.count("/") != 1 or not table.address_for(repo.host, repo.port):
            raise SettingsError(f"Name each repository of {table.hosts[0]} as OWNER/NAME. Nothing was saved.")
        repos.append(repo)
    return repos


async def _check_access(table: CredentialTable, secret: str, repos: list[Repo]) -> None:
    for repo in repos:
        try:
            token = await AppTokens().token(table, secret, [repo], "") if table.app_id else secret
            await call_github(table, token, f"/repos/{repo.path}")
        except GitHubError as error:
            raise SettingsError(f"It has no access to {repo.path}. {error} Nothing was saved.") from None


def _with_credential(text: str, table: CredentialTable, repos: list[Repo]) -> str:
    """Keeps the file's comments, and what it says of an earlier credential for that server."""
    document = tomlkit.parse(text)
    label = table.env.removesuffix("_TOKEN").lower().replace("_", "-")
    credentials = document.setdefault("credentials", tomlkit.table(is_super_table=True))
    is_new = label not in credentials
    entry = credentials.setdefault(label, tomlkit.table())
    for key in ("app_id", "app_key_env"):
        entry.pop(key, None)
    more_hosts = entry["hosts"] if table.hosts[0] in entry.get("hosts", ()) else ()
    entry.update(table.model_dump(exclude_defaults=True) | {"hosts": list(dict.fromkeys([*table.hosts, *more_hosts]))})
    if is_new:  # A team that has given it to only some channels must not find it in all after a new token.
        _add_to(document.setdefault("defaults", tomlkit.table()), "credentials", [label])
    for settings in [document.get("defaults", {}), *document.get("channels", {}).values()]:
        if repos and label in settings.get("credentials", ()):
            _add_to(settings, "repos", [repo.url for repo in repos])
    return tomlkit.dumps(document)


def _add_to(settings: dict[str, list[str]], key: str, values: list[str]) -> None:
    settings[key] = list(dict.fromkeys([*settings.get(key, ()), *values]))


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, "utf-8")
    except OSError as error:
        raise SettingsError(
            f"{path} can't be written: {error.strerror}. This is what it should hold:\n{text}"
        ) from None

"""Reading `shellhand.toml`, and saying what is wrong with it."""

import difflib
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from pydantic import ValidationError

from core.errors import SettingsError
from core.settings.channel_settings import LIMITS, ChannelSettings
from core.settings.network import PUBLIC
from core.settings.toml_file import line_of, parse_toml
from core.settings.user_files import describe_problem

CHANNEL_KEY = re.compile(
    r"slack:[A-Z0-9]+|discord:[0-9]+|(?:slack|discord|console):\*|console:[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
)
DEFAULTS = "[defaults]"
_MOST_PROBLEMS_SHOWN = 20

KeyPath = tuple[str, ...]
Table = dict[str, Any]


def parse_channels(text: str) -> dict[str, ChannelSettings]:
    """The settings of `DEFAULTS`, and of each key that the file names."""
    document = parse_toml(text)
    if problems := list(islice(_problems(document), _MOST_PROBLEMS_SHOWN)):
        raise SettingsError("\n".join(_placed(problem, path, text) for path, problem in problems))
    defaults, tables = document.get("defaults", {}), document.get("channels", {})
    levels = {key: [defaults, tables.get(platform_key(key), {}), own] for key, own in tables.items()}
    return {title: _resolved(title, tables) for title, tables in {DEFAULTS: [defaults], **levels}.items()}


def platform_key(channel: str) -> str:
    """The key for all of its platform's channels."""
    return f"{channel.partition(':')[0]}:*"


def _resolved(title: str, levels: list[Table]) -> ChannelSettings:
    """The narrowest level's value counts. A channel can add to `always_ask`, but can't drop the team's guard."""
    merged = {name: value for level in levels for name, value in level.items()}
    merged["always_ask"] = [rule for level in levels for rule in level.get("always_ask", ())]
    settings = ChannelSettings(**merged)
    if problem := _too_few_approvers(settings) or _unenforceable(settings, levels):
        raise SettingsError(f"{title} {problem}")
    return settings


def _too_few_approvers(settings: ChannelSettings) -> str | None:
    may_name_roles = any(map(str.isdecimal, settings.who_approves or ()))
    if settings.who_approves and len(settings.who_approves) < settings.approvals and not may_name_roles:
        return f"needs {settings.approvals} approvals, but fewer people may approve."
    return None


def _unenforceable(settings: ChannelSettings, levels: list[Table]) -> str | None:
    is_fenced_in = PUBLIC not in settings.network
    if settings.provider == "kubernetes" and settings.accept_pod_network and is_fenced_in:
        return (
            "has a `network` rule, which can't be enforced with accept_pod_network. Turn NetworkPolicy on in the "
            'cluster and drop accept_pod_network, or set network = "public".'
        )
    if settings.provider != "ssh":
        return None
    if is_fenced_in:
        return (
            "has a `network` rule, which can't be enforced on a team's own host. "
            """Set network = "public" there, and use the host's firewall."""
        )
    # A limit from a wider level than the host's is meant for the sandboxes that shellhand makes.
    hosts_level = max(index for index, level in enumerate(levels) if "sandbox" in level)
    if limits := [name for name in LIMITS if any(name in level for level in levels[hosts_level:])]:
        return (
            f"sets {', '.join(limits)}, which can't be enforced on a team's own host. Limit the account there instead."
        )
    return None


def _problems(document: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    for name in document:
        if name in ChannelSettings.model_fields:
            yield (name,), f"{name} belongs under a [defaults] line."
        elif name not in ("defaults", "channels"):
            yield (name,), _unknown(name, ("defaults", "channels"))
    yield from _table_problems(("defaults",), "[defaults]", document.get("defaults", {}))
    channels = document.get("channels", {})
    if not isinstance(channels, dict):
        yield ("channels",), 'channels should be tables such as [channels."slack:C0123ABCD"].'
        return
    for key, table in channels.items():
        path = ("channels", key)
        if not CHANNEL_KEY.fullmatch(key):
            yield path, f'"{key}" is not a channel key such as "slack:C0123ABCD". !status shows a channel\'s key.'
        yield from _table_problems(path, f'[channels."{key}"]', table)


def _table_problems(path: KeyPath, title: str, table: object) -> Iterator[tuple[KeyPath, str]]:
    if not isinstance(table, dict):
        yield path, f"{title} should be a table."
        return
    try:
        ChannelSettings.model_validate(table)
    except ValidationError as error:
        for problem in error.errors():
            name, is_unknown = str(problem["loc"][0]), problem["type"] == "extra_forbidden"
            words = _unknown(name, ChannelSettings.model_fields) if is_unknown else describe_problem(problem)
            yield (*path, name), f"{title} {words}"


def _placed(problem: str, path: KeyPath, text: str) -> str:
    line = line_of(path, text)
    return f"line {line}: {problem}" if line else problem


def _unknown(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"The settings here are: {', '.join(known)}."
    return f"{name} is not a setting. {hint}"

"""Parses `shellhand.toml`, and says what is wrong with it."""

import difflib
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from pydantic import BaseModel, ValidationError

from core.errors import SettingsError
from core.settings.channel_settings import LIMITS, ChannelSettings
from core.settings.named_table import LABEL
from core.settings.network import PUBLIC
from core.settings.sections import SECTION_NAMED_BY, SHAPES, NamedTables
from core.settings.toml_file import KeyPath, Table, key_lines, parse_toml
from core.settings.user_files import describe_problem

CHANNEL_KEY = re.compile(
    r"slack:[A-Z0-9]+|discord:[0-9]+|(?:slack|discord|console):\*|console:[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
)
DEFAULTS = "[defaults]"
_SECTIONS = ("defaults", "channels", *SHAPES)
_MAX_PROBLEMS_SHOWN = 20


def parse_file(text: str) -> tuple[dict[str, ChannelSettings], NamedTables]:
    """Returns the settings for `DEFAULTS` and for each channel key that the file names, and then the rest."""
    document = parse_toml(text)
    if problems := list(islice(_find_problems(document), _MAX_PROBLEMS_SHOWN)):
        lines = key_lines(text)
        raise SettingsError("\n".join(_with_line(problem, lines.get(path)) for path, problem in problems))
    defaults = document.get("defaults", {})
    tables = document.get("channels", {})
    settings = {DEFAULTS: _merge_levels(DEFAULTS, [defaults])}
    for key, table in tables.items():
        platform_table = tables.get(platform_key(key), {})
        settings[key] = _merge_levels(key, [defaults, platform_table, table])
    named = NamedTables(**{section: _parse_section(document, section) for section in SHAPES})
    for title, channel in settings.items():
        _check_variables_differ(title, channel, named)
    return settings, named


def _parse_section(document: Table, section: str) -> dict[str, Any]:
    return {label: SHAPES[section](**table) for label, table in document.get(section, {}).items()}


def _check_variables_differ(title: str, channel: ChannelSettings, named: NamedTables) -> None:
    names = [named.credentials[label].env for label in channel.credentials]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise SettingsError(f'{title} has two credentials with env = "{twice}". Give one of them another variable.')


def platform_key(channel: str) -> str:
    """Returns the key that stands for every channel on this channel's platform."""
    return f"{channel.partition(':')[0]}:*"


def _merge_levels(title: str, levels: list[Table]) -> ChannelSettings:
    """The narrowest level's value wins. The `always_ask` lists add up, so that no channel can drop a wider rule."""
    merged = {name: value for level in levels for name, value in level.items()}
    merged["always_ask"] = [rule for level in levels for rule in level.get("always_ask", ())]
    settings = ChannelSettings(**merged)
    if problem := _approvers_problem(settings) or _enforcement_problem(settings, levels):
        raise SettingsError(f"{title} {problem}")
    return settings


def _approvers_problem(settings: ChannelSettings) -> str | None:
    may_name_roles = any(map(str.isdecimal, settings.who_approves or ()))
    if settings.who_approves and len(settings.who_approves) < settings.approvals and not may_name_roles:
        return f"needs {settings.approvals} approvals, but fewer people may approve."
    return None


def _enforcement_problem(settings: ChannelSettings, levels: list[Table]) -> str | None:
    limits_network = PUBLIC not in settings.network
    if settings.provider == "kubernetes" and settings.accept_pod_network and limits_network:
        return (
            "has a `network` rule, which can't be enforced with accept_pod_network. Turn NetworkPolicy on in the "
            'cluster and drop accept_pod_network, or set network = "public".'
        )
    if settings.provider != "ssh":
        return None
    if limits_network:
        return (
            "has a `network` rule, which can't be enforced on a team's own host. "
            """Set network = "public" there, and use the host's firewall."""
        )
    # A limit from a wider level than the host's is meant for the sandboxes that shellhand makes.
    hosts_level = max(index for index, level in enumerate(levels) if "sandbox" in level)
    names = {name for level in levels[hosts_level:] for name in level}
    if limits := [name for name in LIMITS if name in names]:
        return (
            f"sets {', '.join(limits)}, which can't be enforced on a team's own host. Limit the account there instead."
        )
    return None


def _find_problems(document: Table) -> Iterator[tuple[KeyPath, str]]:
    for name, value in document.items():
        if isinstance(value, dict) and name not in SHAPES and f"{name}s" in SHAPES:
            yield (name,), f"{name} is not a table. Did you mean [{name}s.NAME]?"
        elif name in ChannelSettings.model_fields and not (name in SHAPES and isinstance(value, dict)):
            yield (name,), f"{name} belongs under a [defaults] line."
            document = {**document, name: {}}
        elif name not in _SECTIONS:
            yield (name,), _unknown_key_message(name, _SECTIONS)
    for section, shape in SHAPES.items():
        tables = document.get(section, {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            example = f"[{section}.{shape.example_label}]"
            yield (section,), f"each {shape.noun} should be a table with a name of its own, such as {example}."
            return
        for label, table in tables.items():
            yield from _find_named_table_problems(section, label, table)
    yield from _find_channel_problems(("defaults",), "[defaults]", document.get("defaults", {}), document)
    channels = document.get("channels", {})
    if not isinstance(channels, dict):
        yield ("channels",), 'channels should be tables such as [channels."slack:C0123ABCD"].'
        return
    for key, table in channels.items():
        path = ("channels", key)
        if not CHANNEL_KEY.fullmatch(key):
            yield path, f'"{key}" is not a channel key such as "slack:C0123ABCD". !status shows a channel\'s key.'
        yield from _find_channel_problems(path, f'[channels."{key}"]', table, document)


def _find_named_table_problems(section: str, label: str, table: Table) -> Iterator[tuple[KeyPath, str]]:
    shape = SHAPES[section]
    path = (section, label)
    title = f"[{section}.{label}]"
    if not LABEL.fullmatch(label):
        example = f"[{section}.{shape.example_label}]"
        yield path, f'"{label}" should be a name of letters, digits, dots and dashes, as in {example}.'
    elif inner := next((key for key, value in table.items() if isinstance(value, dict)), None):
        yield path, f'{title} holds a table. A name with a dot needs quotes, as in [{section}."{label}.{inner}"].'
    else:
        yield from ((path, f"{title} needs {what}.") for key, what in shape.needs.items() if key not in table)
        yield from _find_table_problems(path, title, table, shape)


def _find_channel_problems(path: KeyPath, title: str, table: object, document: Table) -> Iterator[tuple[KeyPath, str]]:
    if problems := list(_find_table_problems(path, title, table, ChannelSettings)):
        yield from problems
        return
    settings = ChannelSettings.model_validate(table)
    for key, section in SECTION_NAMED_BY.items():
        tables = document.get(section, {})
        add_it = f"Add that table, with its {' and '.join(SHAPES[section].needs) or 'settings'}."
        known = f"The {SHAPES[section].noun}s are: {', '.join(tables)}." if tables else add_it
        for label in getattr(settings, key):
            if label not in tables:
                yield (*path, key), f"{title} {key} names {label}, but there is no [{section}.{label}]. {known}"


def _find_table_problems(
    path: KeyPath, title: str, table: object, shape: type[BaseModel]
) -> Iterator[tuple[KeyPath, str]]:
    if not isinstance(table, dict):
        yield path, f"{title} should be a table."
        return
    try:
        shape.model_validate(table)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "missing":  # The caller has better words for that.
                continue
            name = str(problem["loc"][0]) if problem["loc"] else ""
            if problem["type"] == "extra_forbidden":
                message = _unknown_key_message(name, shape.model_fields)
            else:
                message = describe_problem(problem)
            yield (*path, name) if name else path, f"{title} {message}"


def _with_line(problem: str, line: int | None) -> str:
    return f"line {line}: {problem}" if line else problem


def _unknown_key_message(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"The settings here are: {', '.join(known)}."
    return f"{name} is not a setting. {hint}"

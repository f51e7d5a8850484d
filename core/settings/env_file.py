"""`.env`, as people write it."""

import difflib
import io
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from core.errors import SettingsError
from core.settings.user_files import read_text

ENV_FILE = Path(".env")
_OUR_PREFIX = "SHELLHAND_"


def read_env_file(path: Path) -> dict[str, str]:
    return that_are_set({name: value for _, name, value in _entries(path)})


def that_are_set(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value.strip() for name, value in variables.items() if value.strip()}


def misspelt_names(path: Path, known: Collection[str], variables: Mapping[str, str]) -> dict[str, str]:
    """Each with its message. The file may hold other programs' variables, so an unknown name alone is no mistake."""
    found = {}
    for line, name, value in _entries(path):
        if name in known or not value.strip():
            continue
        is_ours = name.startswith(_OUR_PREFIX)
        for nearest in difflib.get_close_matches(name, known, n=1, cutoff=0 if is_ours else 0.8):
            if is_ours or nearest not in variables:
                found[name] = f"{path}, line {line}: {name} is not a setting. Did you mean {nearest}?"
    return found


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    if not path.is_file():  # Some people name a virtual environment `.env`.
        return
    for binding in parse_stream(io.StringIO(read_text(path))):
        text = binding.original.string
        line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if binding.error or (binding.key and binding.value is None):
            raise SettingsError(f"{path}, line {line}: can't be read. Write it as NAME=value.")
        if binding.key and binding.value is not None:
            yield line, binding.key.upper(), binding.value

"""What a person means by `!run`, `!keys`, `!screen` and `!reset`, once their chat client's help is undone."""

import json
import re

from core.terminal.notation import from_names
from core.values import Call

_RUN_SECONDS = 3600  # A person is watching, and can stop it.
_KEYS_SECONDS = 2
_STRAIGHTENED = str.maketrans({**dict.fromkeys("‘’‚‛", "'"), **dict.fromkeys("“”„‟", '"'), "\u00a0": " ", "…": "..."})
_DASHES_OF_AN_OPTION = re.compile(r"(?<!\S)[—–](?=[A-Za-z]|\s|$)")
# Slack has no language marks, so any other first line is a command.
_CODE_BLOCK = re.compile(r"(?is)```(?:(?:bash|sh|shell|shellscript|zsh|console|text|txt|plaintext)? *\n)?(.*?)\n?```")
_OTHER_LANGUAGE = re.compile(
    r"(?i)```(python3?|py|javascript|js|node|typescript|ts|ruby|perl|php|go|rust|java|c|cpp|sql|json|ya?ml|toml) *\n"
)
_INLINE_CODE = re.compile(r"`([^`]+)`|`` ?(.+?) ?``")


def call_for(command: str, argument: str) -> Call:
    text = as_typed(argument)
    if command == "reset":
        return Call(id=command, name=command, arguments="{}")
    if command == "run":
        return Call(id=command, name="run", arguments=json.dumps({"command": text, "timeout": _RUN_SECONDS}))
    keys = {"keys": from_names(text), "wait": _KEYS_SECONDS} if command == "keys" else {"keys": "", "wait": 0.3}
    return Call(id=command, name="keys", arguments=json.dumps(keys))


def other_language(argument: str) -> str | None:
    """The mark of a code block that bash would misread."""
    found = _OTHER_LANGUAGE.match(argument)
    return found[1] if found else None


def as_typed(text: str) -> str:
    if code := _CODE_BLOCK.fullmatch(text) or _INLINE_CODE.fullmatch(text):
        text = code[code.lastindex or 0]
    return _DASHES_OF_AN_OPTION.sub("--", text.translate(_STRAIGHTENED))

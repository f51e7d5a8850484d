"""Whether a name, as of a setting or a variable, says that the value after it is a secret."""

import re
from functools import lru_cache

from core.masking.formats import looks_random

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r".*(?:passw(?:or)?d|passphrase|secret|(?:api|secret|access|private)key)|requirepass|masterauth")
_SHORT_FOR_PASSWORD = ("pass", "pwd", "credential", "credentials")
_SECRET_KEYS = {
    *("access", "account", "admin", "api", "app", "auth", "client", "deploy", "encryption", "jwt", "license"),
    *("master", "private", "secret", "service", "session", "shared", "signing", "subscription"),
}
# These may follow the word that counts, as in SECRET_KEY_BASE.
_QUALIFIERS = {"base", "confirmation", "data", "dev", "live", "new", "old", "prod", "production", "staging", "value"}
# These make it a fact about a secret, as in password_file.
_FACTS = {
    *("algorithm", "arn", "at", "dir", "encryption", "endpoint", "env", "file", "format", "id", "method", "name"),
    *("path", "policy", "provider", "ref", "type", "uri", "url", "version"),
}


def words_in(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=1000)
def may_label_a_secret(name: str) -> bool:
    """With the likeliest of values. Most names don't, and their values then need no reading."""
    return labels_a_secret(name, "aB3dE6gH9jK2")


def labels_a_secret(name: str, value: str) -> bool:
    words = words_in(name)
    while len(words) > 1 and words[-1] in _QUALIFIERS:
        words.pop()
    if not words or words[-1] in _FACTS or {"public", "publishable"} & set(words):
        return False
    *before, last = words
    is_a_count = value.isdecimal() and len(value) < 6
    if _PASSWORD.fullmatch(last):
        return True
    if last.endswith("token"):  # By itself, that is also what a parser calls a word.
        return not is_a_count and (name.lower() != "token" or name.isupper() or len(value) > 15 or not value.isalpha())
    if last in _SHORT_FOR_PASSWORD:  # Test runners print `PASS: name`, and shells have PWD.
        return not is_a_count and (bool(before) or name in ("pass", "pwd", "Pwd"))
    if last == "key" and before:
        return before[-1] in _SECRET_KEYS or (name.isupper() and looks_random(value))
    is_password_like = len(value) >= 8 and " " not in value and bool(re.search(r"[A-Za-z]\d|\d[A-Za-z]", value))
    return is_password_like and (last == "auth" or any(_PASSWORD.fullmatch(word) or word == "token" for word in before))


def is_secret_variable(name: str) -> bool:
    """For the variables that a team passes in. It is wider than the above, since the team chooses these names."""
    return bool(
        re.search(r"SECRET|TOKEN|KEY|PASSW|PASSPHRASE|CREDENTIAL|(?:^|_)(?:PASS|PWD?|PAT|PIN)(?:_|$)", name.upper())
    )

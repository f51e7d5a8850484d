"""Whether a name, as of a setting or a variable, says that its value is a secret."""

import re
from functools import lru_cache

from core.text.masking.formats import looks_random

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r".*(?:passw(?:or)?d|passphrase|secret|(?:api|secret|access|private)key)|masterauth|psk")
_SHORT_FOR_PASSWORD = re.compile(r"(?!(?:by|com|sur|over|under|tres)pass).*pass|pwd?|credentials?")
_SECRET_KEYS = {
    *("access", "account", "admin", "api", "app", "auth", "client", "deploy", "encryption", "jwt", "license"),
    *("master", "preshared", "private", "secret", "service", "session", "shared", "signing", "subscription"),
}
# These may follow the word that counts, as in SECRET_KEY_BASE.
_QUALIFIERS = {"base", "confirmation", "data", "dev", "live", "new", "old", "prod", "production", "staging", "value"}
# These make it a fact about a secret, as in password_file.
_FACTS = {
    *("age", "algorithm", "arn", "at", "days", "dir", "enabled", "encryption", "endpoint", "env", "expires", "expiry"),
    *("file", "format", "header", "host", "id", "length", "limit", "method", "name", "path", "policy", "provider"),
    *("ref", "regex", "required", "stdin", "timeout", "ttl", "type", "uri", "url", "version"),
}
# And so do these, wherever they stand before it.
_NO_SECRET = {"continuation", "existing", "max", "next", "page", "public", "publishable"}


def words_in(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=1000)
def may_label_a_secret(name: str) -> bool:
    """With the likeliest of values. Most names don't, and their values then need no reading."""
    return labels_a_secret(name, "aB3dE6gH9jK2mN5pQ8sT1")


def labels_a_secret(name: str, value: str) -> bool:
    """For a name that stands in some text."""
    if not (words := _telling_words(name)) or name.startswith("test_"):
        return False
    *before, last = words
    is_a_count = value.isdecimal() and len(value) < 6
    if _PASSWORD.fullmatch(last):
        return name != "--secret" or looks_random(value)  # That option mostly takes a secret's name.
    if last.endswith("token"):  # By itself, that is also what a parser calls a word.
        return not is_a_count and (name.lower() != "token" or name.isupper() or len(value) > 15 or not value.isalpha())
    if _SHORT_FOR_PASSWORD.fullmatch(last):
        return not is_a_count and (bool(before) or name not in ("Pass", "PWD", "credentials", "Credentials"))
    if last in ("key", "keys", "tokens") and before:
        return (before[-1] in _SECRET_KEYS and not is_a_count) or (before[-1] != "cache" and _is_a_key(name, value))
    has_telling_word = last == "auth" or any(_PASSWORD.fullmatch(word) or word == "token" for word in before)
    is_password_like = len(value) >= 8 and " " not in value and bool(re.search(r"[A-Za-z]\d|\d[A-Za-z]|\w[!@]", value))
    return (has_telling_word and is_password_like) or (name.isupper() and "password" in before and not is_a_count)


def is_secret_variable(name: str) -> bool:
    """For the variables that a team passes in. It is wider than the above, since the team chooses these names."""
    marks = r"(?!monkey|turkey|hockey).*(?:key|token|secret|passw(?:or)?d|passphrase)|(?:secret|passw).*|pat|pin|keys"
    return any(re.fullmatch(marks, word) or _SHORT_FOR_PASSWORD.fullmatch(word) for word in _telling_words(name))


def names_a_fact(name: str) -> bool:
    """Such as an id or a host, which is no secret however random it looks. An address may hold one."""
    return any(
        word.endswith(("host", "path")) or word in ("id", "name", "sha", "version") for word in words_in(name)[-1:]
    )


def _telling_words(name: str) -> list[str]:
    """Empty for a name that only speaks of a secret."""
    words = words_in(name)
    while len(words) > 1 and words[-1] in _QUALIFIERS:
        words.pop()
    return [] if not words or words[-1] in _FACTS or _NO_SECRET & set(words[:-1]) else words


def _is_a_key(name: str, value: str) -> bool:
    """Databases and caches have keys too, which are mostly short or have ids in them."""
    return looks_random(value) and (name.isupper() or bool(re.fullmatch(r"[A-Za-z0-9+/=]{20,}", value)))

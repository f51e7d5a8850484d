"""Tells whether the name of a setting or a variable says that its value is a secret."""

import re
from functools import lru_cache

from core.text.masking.formats import looks_random

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r".*(?:passw(?:or)?d|passphrase|secret|(?:api|secret|access|private)key)|masterauth|psk")
_SHORT_FOR_PASSWORD = re.compile(r"(?!(?:by|com|sur|over|under|tres)pass).*pass|pwd?|credentials?")
_SECRET_VARIABLE_WORD = re.compile(
    r"(?!monkey|turkey|hockey).*(?:key|token|secret|passw(?:or)?d|passphrase)|(?:secret|passw).*|pat|pin|keys"
)
# One of these words before "key" makes the key a secret, as in signing_key.
_KINDS_OF_SECRET_KEY = {
    *("access", "account", "admin", "api", "app", "auth", "client", "deploy", "encryption", "jwt", "license"),
    *("master", "preshared", "private", "secret", "service", "session", "shared", "signing", "subscription"),
}
# These words may follow the word that counts, as in SECRET_KEY_BASE.
_QUALIFIERS = {"base", "confirmation", "data", "dev", "live", "new", "old", "prod", "production", "staging", "value"}
# A name that ends in one of these words holds a fact about a secret, as password_file does.
_METADATA_ENDINGS = {
    *("age", "algorithm", "arn", "at", "days", "dir", "enabled", "encryption", "endpoint", "env", "expires", "expiry"),
    *("file", "format", "header", "host", "id", "length", "limit", "method", "name", "path", "policy", "provider"),
    *("ref", "regex", "required", "stdin", "timeout", "ttl", "type", "uri", "url", "version"),
}
# A name with one of these words before its last holds no secret, as in max_tokens or public_key.
_HARMLESS_MODIFIERS = {"continuation", "existing", "max", "next", "page", "public", "publishable"}
_RANDOM_VALUE = "aB3dE6gH9jK2mN5pQ8sT1"


def words_in(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=1000)
def may_label_a_secret(name: str) -> bool:
    """Tries the name with a random-looking value. Most names fail, and then their real values need no reading."""
    return labels_a_secret(name, _RANDOM_VALUE)


def labels_a_secret(name: str, value: str) -> bool:
    """Judges a name and its value that were found in some text."""
    words = _significant_words(name)
    if not words or name.startswith("test_"):
        return False
    *earlier, last = words
    is_a_count = value.isdecimal() and len(value) < 6
    if _PASSWORD.fullmatch(last):
        return name != "--secret" or looks_random(value)  # That option mostly takes a secret's name.
    if last.endswith("token"):
        is_a_parsers_token = name.lower() == "token" and not name.isupper() and value.isalpha() and len(value) <= 15
        return not is_a_count and not is_a_parsers_token
    if _SHORT_FOR_PASSWORD.fullmatch(last):
        return not is_a_count and name not in ("Pass", "PWD", "credentials", "Credentials")
    if last in ("key", "keys", "tokens") and earlier:
        if earlier[-1] in _KINDS_OF_SECRET_KEY and not is_a_count:
            return True
        return earlier[-1] != "cache" and _looks_like_a_secret_key(name, value)
    if name.isupper() and "password" in earlier and not is_a_count:
        return True
    mentions_a_secret = last == "auth" or any(_PASSWORD.fullmatch(word) or word == "token" for word in earlier)
    return mentions_a_secret and _looks_like_a_password(value)


def is_secret_variable(name: str) -> bool:
    """Judges a variable that a team passes in. It accepts more names than `labels_a_secret`, as the team chose them."""
    words = _significant_words(name)
    return any(_SECRET_VARIABLE_WORD.fullmatch(word) or _SHORT_FOR_PASSWORD.fullmatch(word) for word in words)


def names_an_identifier(name: str) -> bool:
    """An id or a host is no secret, however random it looks. A URL does not count, because it may hold a secret."""
    words = words_in(name)
    if not words:
        return False
    return words[-1].endswith(("host", "path")) or words[-1] in ("id", "name", "sha", "version")


def _significant_words(name: str) -> list[str]:
    """Returns the name's words without closing qualifiers, or no words if the name only describes a secret."""
    words = words_in(name)
    while len(words) > 1 and words[-1] in _QUALIFIERS:
        words.pop()
    if not words or words[-1] in _METADATA_ENDINGS or _HARMLESS_MODIFIERS.intersection(words[:-1]):
        return []
    return words


def _looks_like_a_secret_key(name: str, value: str) -> bool:
    """Databases and caches have keys too, but theirs are mostly short or contain ids."""
    return looks_random(value) and (name.isupper() or bool(re.fullmatch(r"[A-Za-z0-9+/=]{20,}", value)))


def _looks_like_a_password(value: str) -> bool:
    return len(value) >= 8 and " " not in value and bool(re.search(r"[A-Za-z]\d|\d[A-Za-z]|\w[!@]", value))

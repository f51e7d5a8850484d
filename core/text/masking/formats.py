"""Finds the secrets that their own format gives away: services' tokens, private keys and passwords in URLs."""

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

# Each branch matches only the characters of a token, so that no mask can hide a part of a command on an approval card.
# This pattern and the next start with a lookahead for their first letters, which only makes the search quicker.
_TOKEN = re.compile(
    r"""(?=[AGMNOSdeghnprswxy])(?:(?<![A-Za-z0-9])|(?<=\\n)|(?<=%3D))(?:
        gh[pousr]_(?:\w{30,}|\w{1,20}_eyJ\w*)(?:-[\w-]*)?(?:(?:\.[\w-]{8,}){2})?   # GitHub, perhaps with a JWT
      | github_pat_\w{30,}
      | shl_[0-9a-f]{40}                                                           # shellhand's own links
      | gl(?:pat|dt|rt|ptt|cbt|oas|soat|agent)-[\w-]{20,}(?:\.\w{2}\.\w{9})?       # GitLab
      | [sr]k_(?:live|test)_\w{16,} | whsec_[A-Za-z0-9]{24,}                       # Stripe
      | AKIA[A-Z0-9]{16}(?![A-Z0-9])                                               # AWS
      | AIza[\w-]{35} | ya29\.(?:\w\.)?[\w-]{20,} | GOCSPX-[\w-]{24,}              # Google
      | (?:hf|npm|gsk|shpat|dop_v1)_[A-Za-z0-9]{30,} | hv[sb]\.[\w-]{24,}
      | pypi-AgE[\w-]{50,} | SG\.[\w-]{20,}\.[\w-]{20,} | AGE-SECRET-KEY-1[A-Z0-9]{50,}
      | (?<![_-])eyJ[\w-]{8,}+(?:\.[\w-]{8,}){2,4}                                 # JWT
      | (?P<doubtful>                                                              # Names can look like these.
            sk-[\w-]{20,}                                                          # OpenAI, Anthropic
          | (?:xoxe\.)?(?:xox[a-z]|xapp)-[\w-]{10,}                                # Slack
          | ASIA[A-Z2-7]{16}(?![A-Z0-9])                                           # AWS, for a session
          | (?<![_-])[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}                       # Discord
        )
    )""",
    re.VERBOSE | re.ASCII,
)
_IN_A_REQUEST = re.compile(
    r"""(?=[:acdhim])(?:
        ://(?=[^\s@]{0,301}+@)  # This is quick to rule out, and the rest is not.
        [\w.%+@-]{0,100}:(?!\d{1,5}[/?\#,])(?P<password>(?:(?!\$[({]|\{\{)[^\s"'`|<>\\]){3,200})(?=@[\w\[$-])
      | :(?P<dsn>[^\s"'`:]{3,100})(?=@(?:tcp|unix)\()
      | curl\ [^\n|;]{0,200}?(?:-u|--user)\ ?["']?[\w.@-]{1,100}:(?P<curl>[^\s"'`;|&]{3,200})
      | m(?:ysql|ariadb)\w*\ (?:[^\n|;]{0,200}?\ )?(?-i:-p)["']?(?P<mysql>[^\s"'`;|&]{3,200})
      | identified\ (?:with\ \w+\ )?by\ '(?P<sql>[^\s']{1,200})'
      | authorization\\?["']?:\s{0,3}\\?["']?(?:bearer|basic|token|bot)\ (?P<header>[\w.~+/=-]{12,})
      | (?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<hook>[\w/-]{20,})
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\{[\w.]*\}|%(?:\(\w+\))?s|\*+|•+|\[secret\].*")
# Either marker alone reveals a key, because output may be cut at either end. grep may put a prefix on each line.
_KEY_MARKER = re.compile(r"-----(BEGIN|END) [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(
    r"(?<![A-Za-z0-9+/\\])[A-Za-z0-9+/]{40,}=*|(?<=\\n)[A-Za-z0-9+/]{40,}=*"
    r"|(?:(?<=\s)|(?<=\\n))[A-Za-z0-9+/]{4,39}=*(?=(?:\r?\n|\\n)-----END)"
)
_MAX_KEY_LENGTH = 7000
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def find_tokens(text: str) -> Iterator[Span]:
    """Finds tokens of a well-known format, and private keys."""
    for found in _TOKEN.finditer(text):
        if not found["doubtful"] or _is_unlike_a_name(found[0]):
            yield found.span()
    if "PRIVATE KEY" in text:
        for start, end in _private_key_regions(text):
            yield from (found.span() for found in _KEY_LINE.finditer(text, start, end))


def find_in_requests(text: str) -> Iterator[Span]:
    """Finds passwords in URLs and in clients' arguments, bearer tokens, and the paths of webhooks."""
    for found in _IN_A_REQUEST.finditer(text):
        part = found.lastgroup or 0
        if not is_placeholder(found[part]) and not found[part].startswith(("$(", "${")):
            yield found.span(part)


def is_placeholder(text: str) -> bool:
    """Tells whether the text only stands for a value, as a variable, a template's slot or a mask does."""
    return bool(_PLACEHOLDER.fullmatch(text))


def looks_random(text: str) -> bool:
    """Tells whether some piece of the text looks generated, unlike a word, a number or a name."""
    pieces = re.split(r"[-_./:@,=\s]", text[:300])
    return bool(_UUID.search(text)) or any(len(piece) >= 8 and _changes_of_kind(piece) >= 4 for piece in pieces)


def _changes_of_kind(piece: str) -> int:
    """Counts the changes between small letters, capitals, digits and signs. A capitalised word is of one kind."""
    words_lowered = re.sub(r"[A-Z][a-z]{2,}", "a", piece)
    kinds = [(character.islower(), character.isupper(), character.isdigit()) for character in words_lowered]
    return sum(before != after for before, after in pairwise(kinds))


def _is_unlike_a_name(token: str) -> bool:
    """Tells a token from a name such as `sk-learn-experiments-2024` or `ASIAPACIFICMARKETING`."""
    has_long_body = re.search(r"[-.](?=[0-9]*[A-Za-z])[A-Za-z0-9]{24,}$", token) and token[0] in "sx"
    is_from_slack = re.match(r"x[a-z.]+-\d", token)
    has_inner_digit = re.match(r"ASIA.*\d[A-Z]", token)
    return bool(has_long_body or is_from_slack or has_inner_digit) or looks_random(token)


def _private_key_regions(text: str) -> Iterator[Span]:
    position = 0
    is_inside = False
    for marker in _KEY_MARKER.finditer(text):
        if is_inside or marker[1] == "END":
            yield max(position, marker.start() - _MAX_KEY_LENGTH), marker.start() + len("-----END")
        position = marker.end()
        is_inside = marker[1] == "BEGIN"
    if is_inside:
        yield position, position + _MAX_KEY_LENGTH

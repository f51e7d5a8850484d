"""What code in a language other than shell or SQL does, in the terms that the shell's rules can judge."""

import re
from dataclasses import dataclass
from typing import Literal

UNREADABLE = "runs code or a command that can't be read beforehand"
DELETES_IN_BULK = "deletes files in bulk, or by a name that can't be known beforehand"
SENDS_DATA = "sends data to another host"

_KEY_OR_ROUTE = re.compile(r"(?:/(?:api|auth|oauth2?|v\d)(?:/[\w-]+)*/|/)?(?:token|credentials)")


@dataclass(frozen=True)
class Effect:
    kind: Literal["shell", "imports", "reads", "writes", "replaces", "removes"]
    text: str  # This is a command for `shell`, and a path for every other kind.
    line: str = ""  # This line of the code has the effect.


def is_key_or_route(text: str) -> bool:
    """Tells whether a string that looks like a file of credentials is far more likely a dictionary key or a route."""
    return bool(_KEY_OR_ROUTE.fullmatch(text))

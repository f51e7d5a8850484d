"""What a call to a server comes to."""

from dataclasses import dataclass, field


class ServerError(Exception):
    """The message is a clause about the server, such as "it ended"."""


@dataclass
class Result:
    is_error: bool
    texts: list[str] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)

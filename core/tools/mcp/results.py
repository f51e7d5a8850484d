"""What a call to a server comes to."""

from dataclasses import dataclass, field


class ServerError(Exception):
    """The message is a clause about the server, such as "it ended"."""


class SessionGoneError(ServerError):
    """The server has forgotten the session, and so has not carried out the call."""


@dataclass
class Result:
    is_error: bool
    texts: list[str] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)

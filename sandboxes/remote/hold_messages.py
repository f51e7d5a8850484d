"""The requests and replies about a program whose request the proxy has read."""

from typing import NamedTuple, Optional


class SenderRequest(NamedTuple):
    client_port: int
    server_port: int


class Sender(NamedTuple):
    command: str = ""
    task: Optional[str] = None
    action: Optional[str] = None


class PauseRequest(NamedTuple):
    action: str
    pause: int
    seconds: float

"""What a sandbox's proxy needs from the core before it sends a request with a credential."""

from dataclasses import dataclass
from typing import Protocol

from core.ports.sandbox import Sender, SocketPorts


@dataclass(frozen=True)
class RefUpdate:
    name: str  # It is in full, such as refs/heads/main.
    is_deletion: bool

    @property
    def short_name(self) -> str:
        return self.name.removeprefix("refs/heads/").removeprefix("refs/tags/")


@dataclass(frozen=True)
class Request:
    """What the proxy has made of a request."""

    host: str  # It has the port too, unless that is 443.
    method: str
    target: str
    summary: str  # This says what it is in people's words, such as "push to acme/shop, branch fix-tax".
    is_write: bool = False
    details: str = ""  # This is what people can read of its body.
    fingerprint: str = ""  # Requests with the same one do the same thing.
    repository: str = ""
    refs: tuple[RefUpdate, ...] = ()
    mutations: tuple[str, ...] = ()


class NotSentError(Exception):
    """The request may not be sent. The message says why."""

    def __init__(self, reason: str, had_card: bool = False) -> None:
        super().__init__(reason)
        self.had_card = had_card


class Permit(Protocol):
    async def settle(self, status: int | str) -> None:
        """Logs the status of the response, or why there is none."""


class Gatekeeper(Protocol):
    async def find_sender(self, channel: str, ports: SocketPorts | None) -> Sender: ...

    async def admit(self, channel: str, credentials: list[str], request: Request, sender: Sender) -> Permit:
        """Logs the request, and returns once it may be sent. Raises `NotSentError` otherwise.

        To cancel this withdraws the request's card.
        """

"""Sends requests to one path of a server, and learns from its refusals how it wants them.

A name or an address says little, since gateways and chat templates bring rules of their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import structlog

from core.events import Reply
from core.models.refusals import BadReplyError, RefusalError
from core.models.server import Json, Server, UnreadableError
from core.ports.model import Request

logger = structlog.get_logger()


@dataclass(frozen=True)
class Quirk:
    """A rule that only some servers have."""

    name: str
    refusal: str  # This pattern finds the server's words for a request that breaks the rule.
    mend: Callable[[Json], Json]  # It returns a body that keeps the rule, and leaves its argument as it is.
    is_lasting: bool = True  # If not, the fault lies with one thread, and the others must not pay for it.


def refused_parameter(name: str) -> Quirk:
    """The request can do without this parameter."""
    return Quirk(f"no {name}", name.replace("_", "[_ ]"), lambda body: without(body, name))


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


class Endpoint:
    def __init__(self, server: Server, path: str, quirks: Sequence[Quirk], read: Callable[[Json], Reply]) -> None:
        """The quirks that a server turns out to have are mended in this order."""
        self._server = server
        self._path = path
        self._quirks = quirks
        self._read = read
        self._learned: set[Quirk] = set()

    async def ask(self, request: Request, body: Json) -> Reply:
        """Raises `ModelError`."""
        names = self._server.access.setting_names
        try:
            return self._read(await self._send(body))
        except RefusalError as refusal:
            raise refusal.explain(names, has_pictures=bool(request.blobs)) from refusal
        except UnreadableError:
            problem = "The model's server sent a reply that can't be read."
            raise BadReplyError(f"{problem} Check {names.url} and {names.api}.") from None

    async def _send(self, body: Json) -> Json:
        found = set(self._learned)
        proven = set()
        while True:
            mended = self._mend(body, found)
            try:
                answer = await self._server.post(self._path, mended)
            except RefusalError as refusal:
                quirk = self._quirk_behind(refusal, mended, found)
                if not quirk:
                    raise
                logger.info("adapting to the model's server", quirk=quirk.name)
                found.add(quirk)
                if quirk.is_lasting and not refusal.may_be_chance:
                    proven.add(quirk)
            else:
                self._learned |= proven
                return answer

    def _mend(self, body: Json, found: set[Quirk]) -> Json:
        for quirk in self._quirks:
            if quirk in found:
                body = quirk.mend(body)
        return body

    def _quirk_behind(self, refusal: RefusalError, body: Json, found: set[Quirk]) -> Quirk | None:
        named = (quirk for quirk in self._quirks if quirk not in found and refusal.says(quirk.refusal))
        return next((quirk for quirk in named if quirk.mend(body) != body), None)

"""Lets reads through, and writes as the credential's `writes` and people say. Each is logged before it is sent."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus

from cachetools import TTLCache

from core.credentials import precedents
from core.credentials.holds import Holds
from core.credentials.origin import Origin, thread_of, thread_to_ask
from core.errors import SandboxError, StoreError
from core.ports.gatekeeper import NotSentError, Request
from core.ports.sandbox import Sandbox, Sender, SocketPorts
from core.settings.channels import Channels
from core.settings.credential_table import Writes
from core.store.credential_uses import CredentialUse
from core.store.database import Database
from core.store.transaction import Transaction
from core.text.cutting import clip
from core.thread.approval import Approval
from core.thread.log import ThreadLogs
from core.values import Thread

_STRICTEST_FIRST: tuple[Writes, ...] = ("deny", "ask", "allow")
_LOOKUP_SECONDS = 5
_SECOND_TRY_SECONDS = 30
_MAX_SUMMARY_LENGTH = 500
_NOBODY_TO_ASK = "it needs approval, and this channel has no open conversation in which to ask"


@dataclass(frozen=True)
class _Permit:
    database: Database
    use: CredentialUse
    on_unauthorized: Callable[[], None] | None = None

    async def settle(self, status: int | str) -> None:
        if status == HTTPStatus.UNAUTHORIZED and self.on_unauthorized:
            self.on_unauthorized()
        text = f"HTTP {status}" if isinstance(status, int) else status
        with suppress(StoreError):
            await self.database.run(lambda db: db.credential_uses.set_status(self.use.id, text), is_durable=False)


class Gatekeeper:
    def __init__(
        self,
        logs: ThreadLogs,
        channels: Channels,
        sandboxes: Callable[[str], Sandbox],
        can_ask: Callable[[Thread], bool],
    ) -> None:
        """`can_ask` says whether people would see a card that this process puts in a thread."""
        self._logs = logs
        self._database = logs.database
        self._channels = channels
        self._sandboxes = sandboxes
        self._can_ask = can_ask
        self._holds = Holds(logs, channels, sandboxes)
        # Some clients send their login only after a 401. That second try is the same write.
        self._second_tries: TTLCache[tuple[str, str], CredentialUse] = TTLCache(100, _SECOND_TRY_SECONDS)

    async def find_sender(self, channel: str, ports: SocketPorts | None) -> Sender:
        with suppress(SandboxError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return await self._sandboxes(channel).find_sender(ports) if ports else Sender()
        return Sender()

    async def admit(self, channel: str, credentials: list[str], request: Request, sender: Sender) -> _Permit:
        use = CredentialUse(
            at=time.time(),
            channel=channel,
            thread_id=None,
            task=None,
            credential=", ".join(credentials),
            host=request.host,
            summary=clip(self._logs.masker.hide(request.summary), _MAX_SUMMARY_LENGTH),
            is_write=request.is_write,
        )
        try:
            return await self._admit(use, credentials, request, sender)
        except StoreError:
            raise NotSentError("shellhand's database is down, so it could not be logged") from None

    async def close(self) -> None:
        await self._holds.close()

    async def _admit(self, use: CredentialUse, credentials: list[str], request: Request, sender: Sender) -> _Permit:
        try:
            writes = self._writes_setting(use, credentials)
            if writes == "allow":
                return _Permit(self._database, await self._log(use, sender))
            if first_try := self._second_tries.pop((use.channel, request.fingerprint), None):
                again = first_try.model_copy(update={"at": use.at, "credential": use.credential})
                return _Permit(self._database, await self._log(again, sender))
            use = await self._approve(use, request, sender)
            self._writes_setting(use, credentials)  # The settings may have changed during the hold.
        except NotSentError as refusal:
            await self._log_refusal(use, sender, refusal)
            raise
        allow_second_try = partial(self._second_tries.__setitem__, (use.channel, request.fingerprint), use)
        return _Permit(self._database, use, allow_second_try)

    def _writes_setting(self, use: CredentialUse, credentials: list[str]) -> Writes:
        """Raises `NotSentError` instead of returning "deny"."""
        tables = self._channels.credentials_of(use.channel)
        if not credentials or not tables.keys() >= set(credentials):
            raise NotSentError("this channel no longer has that credential")
        if not use.is_write:
            return "allow"
        writes = min((tables[label].writes for label in credentials), key=_STRICTEST_FIRST.index)
        if writes == "deny":
            raise NotSentError(f'the credential {use.credential} may only read (writes = "deny")')
        return writes

    async def _approve(self, use: CredentialUse, write: Request, sender: Sender) -> CredentialUse:
        """Returns the use as it is logged."""
        thread = await self._database.run(lambda db: thread_to_ask(db, use.channel, sender, self._can_ask))
        if not thread:
            raise NotSentError(_NOBODY_TO_ASK)
        origin = Origin((await self._logs.open(thread)).state, sender)
        use = use.model_copy(update={"thread_id": thread.id, "task": origin.task.id.seq if origin.task else None})
        if origin.state.stops:
            raise NotSentError("its task was stopped")
        if origin.task and self._channels.never_asks_in(use.channel):  # Another console's task never gets this far.
            return await self._log(use, sender)
        if denied := precedents.earlier_denial(origin, write):
            raise NotSentError(f"it was {denied.denial.removesuffix('.')}")
        if standing := precedents.standing_approval(origin, write):
            return await self._log(_approved_by(standing, use, card=standing.id), sender)
        if command := precedents.covering_command(origin, write):
            covered = _approved_by(command.approval, use, card=command.cleared.seq)
            if logged := await self._database.run(partial(_log_unless_used_up, use=covered, times=command.times)):
                return logged
        return await self._holds.hold(use, write, origin)

    async def _log(self, use: CredentialUse, sender: Sender) -> CredentialUse:
        def add(db: Transaction) -> CredentialUse:
            thread = thread_of(db, use.channel, sender)
            place = {"thread_id": thread.id, "task": sender.task.seq} if thread and sender.task else {}
            return db.credential_uses.add(use.model_copy(update=place))

        return await self._database.run(add, is_durable=use.is_write)

    async def _log_refusal(self, use: CredentialUse, sender: Sender, refusal: NotSentError) -> None:
        status = f"not sent: {refusal}"
        if use.id:
            await _Permit(self._database, use).settle(status)
        elif not refusal.had_card:
            await self._log(use.model_copy(update={"approval": "denied", "status": status}), sender)


def _approved_by(approval: Approval, use: CredentialUse, card: int) -> CredentialUse:
    assert approval.decision
    return use.model_copy(update={"approval": "approved", "card": card, "decided_by": approval.decision.by})


def _log_unless_used_up(db: Transaction, use: CredentialUse, times: int) -> CredentialUse | None:
    """A command's approval covers a write only as often as its card showed it."""
    assert use.thread_id
    assert use.card
    db.lock(use.channel)
    is_used_up = db.credential_uses.count_under(use.thread_id, use.card, use.summary) >= times
    return None if is_used_up else db.credential_uses.add(use)

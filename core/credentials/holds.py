"""Holds a write until people decide on its card."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from core.credentials.origin import Origin
from core.credentials.precedents import kind_of
from core.errors import SandboxError, StoreError
from core.events import ApprovalDecided, ApprovalRequested, HeldWrite, StopRequested
from core.ports.gatekeeper import NotSentError, Request
from core.ports.sandbox import ActionId, Sandbox
from core.settings.channels import Channels
from core.store.credential_uses import CredentialUse
from core.store.transaction import Transaction
from core.thread.card_terms import card_terms
from core.thread.log import ThreadLogs
from core.thread.waiting import wait_for_decision
from core.values import Thread

RESTARTED = "shellhand was restarted"
_MAX_HELD = 10
_RENEW_SECONDS = 2
_LEASE_SECONDS = 7
_ANSWER_SECONDS = 0.3  # A refusal takes this long at the most to reach its program.


class Holds:
    def __init__(self, logs: ThreadLogs, channels: Channels, sandboxes: Callable[[str], Sandbox]) -> None:
        self._logs = logs
        self._database = logs.database
        self._channels = channels
        self._sandboxes = sandboxes
        self._open: dict[CredentialUse, Thread] = {}

    async def hold(self, use: CredentialUse, write: Request, origin: Origin) -> CredentialUse:
        """Returns the use as it is logged, once people have approved it. Raises `NotSentError` otherwise."""
        card = self._card_for(use, write, origin)
        use = await self._database.run(partial(self._open_card, thread=origin.thread, card=card, use=use))
        assert use.card
        self._open[use] = origin.thread
        renewing = asyncio.create_task(self._keep_renewing(use, origin.sender.action))
        try:
            decision = await wait_for_decision(self._logs, self._channels, origin.thread, use.card)
        finally:
            del self._open[use]
            renewing.cancel()
            await end_hold(self._logs, use, origin.thread, "its program no longer waits")
            await self._pause_clock(use, origin.sender.action, seconds=0)
        state = (await self._logs.open(origin.thread)).state
        if decision.outcome != "approved":
            raise NotSentError(state.approvals[use.card].denial.removesuffix("."), had_card=True)
        if any(isinstance(event, StopRequested) for event in state.events[use.card :]):
            await self._database.run(lambda db: db.credential_uses.set_status(use.id, "not sent: it was stopped"))
            raise NotSentError("its task was stopped", had_card=True)
        return use.model_copy(update={"approval": "approved", "decided_by": decision.by, "held_until": None})

    async def close(self) -> None:
        """Withdraws the open cards while their programs can still be told."""
        held = list(self._open.items())
        with suppress(StoreError):
            for use, thread in held:
                await end_hold(self._logs, use, thread, RESTARTED)
        if held:
            await asyncio.sleep(_ANSWER_SECONDS)

    def _card_for(self, use: CredentialUse, write: Request, origin: Origin) -> ApprovalRequested:
        settings = self._channels[use.channel]
        task, action = origin.task, origin.sender.action
        kind = kind_of(write) if task and not task.ending and not task.question.call else None
        hide = self._logs.masker.hide
        return ApprovalRequested(
            tool="credential",
            thought="",
            subject=f"{write.summary}\n\n{write.details}".strip(),
            risk="risky",
            reason=f"it may change something at {write.host}, with the credential {use.credential}",
            sandbox=self._sandboxes(use.channel).name,
            **card_terms(task.question if task else None, settings),
            part=0,
            concerns=(),
            fingerprint=write.fingerprint,
            kinds=(kind,) if kind else (),
            blocks_task=False,
            held=HeldWrite(
                summary=use.summary,
                sender=hide(origin.sender.command),
                task=task.id.seq if task else None,
                action=action.seq if task and action else None,
                asked_by=origin.asker,
            ),
        )

    def _open_card(self, db: Transaction, thread: Thread, card: ApprovalRequested, use: CredentialUse) -> CredentialUse:
        db.lock(thread.channel)
        if db.credential_uses.count_held(thread.channel) >= _MAX_HELD:
            raise NotSentError(f"{_MAX_HELD} writes are waiting for approval in this channel already")
        stored = self._logs.record(db, thread, card)
        changes = {"thread_id": thread.id, "approval": "pending", "card": stored.seq}
        return db.credential_uses.add(use.model_copy(update={**changes, "held_until": time.time() + _LEASE_SECONDS}))

    async def _keep_renewing(self, use: CredentialUse, action: ActionId | None) -> None:
        """A sandbox that is slow to answer must not cost the hold its lease."""

        async def renew_lease() -> None:
            while True:
                await asyncio.sleep(_RENEW_SECONDS)
                with suppress(StoreError):
                    await self._database.run(
                        lambda db: db.credential_uses.hold_until(use.id, time.time() + _LEASE_SECONDS), is_durable=False
                    )

        async def renew_pause() -> None:
            while True:
                await self._pause_clock(use, action, _LEASE_SECONDS)
                await asyncio.sleep(_RENEW_SECONDS)

        await asyncio.gather(renew_lease(), renew_pause())

    async def _pause_clock(self, use: CredentialUse, action: ActionId | None, seconds: float) -> None:
        if action:
            with suppress(SandboxError, TimeoutError):
                async with asyncio.timeout(_RENEW_SECONDS):
                    await self._sandboxes(use.channel).pause_clock(action, use.id, seconds)


async def end_hold(logs: ThreadLogs, use: CredentialUse, thread: Thread | None, cause: str) -> None:
    """Withdraws the card unless that is decided. With no thread, the card is left alone."""

    def end(db: Transaction) -> None:
        db.lock(use.channel)
        assert use.card
        decision = ApprovalDecided(approval=use.card, outcome="withdrawn", cause=cause)
        if thread:
            later = [event for event in db.events.after(thread, use.card) if isinstance(event, ApprovalDecided)]
            earlier = next((each for each in later if each.approval == use.card), None)
            if not earlier:
                logs.record(db, thread, decision)
            decision = earlier or decision
        db.credential_uses.end_hold(use.id, decision.outcome, decision.by)

    await logs.database.run(end)

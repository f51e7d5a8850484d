"""Lets any process wait for an approval, whether or not it drives the approval's thread."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

from core.events import ApprovalDecided
from core.settings.channels import Channels
from core.thread.log import ThreadLogs
from core.values import Thread

_POLL_SECONDS = 1  # On SQLite, no signal comes from another process.


async def wait_for_decision(logs: ThreadLogs, channels: Channels, thread: Thread, approval_id: int) -> ApprovalDecided:
    """Counts the votes itself, since the thread's driver may be busy. Only the first decision is stored."""
    has_changed = asyncio.Event()
    with logs.bus.follow(thread, lambda _signal: has_changed.set()):
        while True:
            has_changed.clear()
            log = await logs.open(thread)
            approval = log.state.approvals[approval_id]
            if approval.decision:
                return approval.decision
            now = datetime.now(UTC)
            decision = approval.decide(now, channels[thread.channel])
            if log.state.stops:  # A vote must not overtake a stop.
                decision = ApprovalDecided(approval=approval_id, outcome="withdrawn", by=(log.state.stops[0].by,))
            if decision:
                await log.append(decision)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(min(approval.seconds_left(now), _POLL_SECONDS)):
                    await has_changed.wait()

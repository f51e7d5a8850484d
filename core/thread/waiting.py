"""Lets any process wait for an approval, whether or not it drives the approval's thread."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

from core.events import ApprovalDecided
from core.settings.channels import Channels
from core.thread.log import ThreadLogs
from core.values import Thread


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
            if decision := approval.decide(now, channels[thread.channel]):
                await log.append(decision)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(approval.seconds_left(now)):
                    await has_changed.wait()

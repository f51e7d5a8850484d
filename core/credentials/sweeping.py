"""Looks after the writes that other processes hold, or held when they died."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from core.credentials.holds import RESTARTED, end_hold
from core.errors import StoreError
from core.settings.channels import Channels
from core.store.credential_uses import CredentialUse
from core.store.transaction import Transaction
from core.thread.bus import Signal
from core.thread.log import ThreadLogs
from core.values import Thread

_SWEEP_SECONDS = 1


async def keep_sweeping(logs: ThreadLogs, channels: Channels, can_ask: Callable[[Thread], bool]) -> None:
    known: dict[int, Thread] = {}
    while True:
        await asyncio.sleep(_SWEEP_SECONDS)
        if not channels.named.credentials:
            continue
        with suppress(StoreError):
            held = await logs.database.run(_held)
            ours = {use.id: thread for use, thread in held if thread and can_ask(thread)}
            for use, _ in held:
                if use.held_until and use.held_until < time.time():
                    await end_hold(logs, use, ours.get(use.id), RESTARTED)
            # On SQLite, no signal tells of the cards that another process, such as `attach`, has opened or closed.
            for use_id in known.keys() ^ ours.keys():
                logs.bus.deliver(Signal((known | ours)[use_id], "approval_decided"))
            known = ours


def _held(db: Transaction) -> list[tuple[CredentialUse, Thread | None]]:
    return [(use, db.threads.by_id(use.thread_id)) for use in db.credential_uses.held()]

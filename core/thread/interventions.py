"""Tells the tasks of a channel when a person uses its sandbox themselves."""

from collections.abc import Sequence

from core.events import Intervened, Intervention
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.thread.privacy import is_hidden
from core.values import Thread, ThreadKind

_WITHHELD = {"input": "(withheld)", "output": "(withheld)"}


def threads_to_tell(
    event: Intervened, source: Thread | None, keyboard_holder: Thread | None, busy: Sequence[Thread]
) -> list[Thread]:
    """`source` is the conversation where the person sent the command. It hears of it once it is over."""
    threads = []
    if source and event.status is not None:
        threads.append(source)
    if event.kind in (Intervention.RESET, Intervention.IMPORT, Intervention.BROWSER):
        threads += [thread for thread in busy if thread.kind is not ThreadKind.MANUAL]
    elif event.kind in (Intervention.KEYS, Intervention.ATTACH) and keyboard_holder:
        threads.append(keyboard_holder)
    return list(dict.fromkeys(threads))


async def announce(logs: ThreadLogs, channel: str, event: Intervened, source: Thread | None = None) -> None:
    await logs.database.run(lambda db: record_for_each(db, logs, channel, event, source))


def record_for_each(
    db: Transaction, logs: ThreadLogs, channel: str, event: Intervened, source: Thread | None = None
) -> None:
    db.lock(channel)
    keyboard_holder = db.threads.by_id(db.keyboards.holder_id(channel))
    for thread in threads_to_tell(event, source, keyboard_holder, db.threads.busy(channel)):
        if source and is_hidden(db, source, thread):
            logs.record(db, thread, event.model_copy(update=_WITHHELD))
        else:
            logs.record(db, thread, event)

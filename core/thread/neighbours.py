"""The tasks that are at work in a thread's channel."""

from functools import partial

from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.thread.privacy import is_hidden
from core.thread.task import Task
from core.values import Thread


async def running_tasks(logs: ThreadLogs, viewer: Thread) -> list[Task]:
    """Those of other people's private threads are left out."""
    threads = await logs.database.run(partial(busy_threads_in_sight, viewer=viewer))
    states = [(await logs.open(thread)).state for thread in threads]
    return [state.task for state in states if state.task]


def busy_threads_in_sight(db: Transaction, viewer: Thread) -> list[Thread]:
    return [thread for thread in db.threads.busy(viewer.channel) if not is_hidden(db, thread, viewer)]

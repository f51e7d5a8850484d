"""How many tasks run at once, in a channel and in all. The rest wait in line."""

from collections import Counter

import sqlalchemy as sa

from core.events import Notice
from core.ports.dispatcher import ADMITTED
from core.store.database import Database, Queries, lock, signal, transaction
from core.store.tables import threads, turns
from core.store.threads import append_event, select_threads
from core.text.wording import count
from core.values import Thread


class Turns(Queries):
    def __init__(self, database: Database, most_in_all: int) -> None:
        super().__init__(database)
        self._most_in_all = most_in_all

    @transaction
    def take(self, db: sa.Connection, thread: Thread, most: int) -> bool:
        """False if it must wait. It is told so once, and signalled when its turn has come."""
        lock(db, thread.channel)
        lock(db, "turns")
        is_new = not db.execute(turns.update().filter_by(thread_id=thread.id).values(most=most)).rowcount
        if is_new:
            db.execute(turns.insert().values(thread_id=thread.id, channel=thread.channel, most=most, is_running=False))
        running = self._admit(db, but=thread)
        if thread.id not in running and is_new:
            is_full_here = list(running.values()).count(thread.channel) >= most
            limit = (
                f"This channel is running its limit of {count(most, 'task')} (max_tasks)"
                if is_full_here
                else f"I am running my limit of {count(self._most_in_all, 'task')} (SHELLHAND_MAX_TASKS)"
            )
            append_event(db, thread, Notice(text=f"Waiting. {limit}, and this one starts when there is room."))
        return thread.id in running

    @transaction
    def give_up(self, db: sa.Connection, thread: Thread) -> None:
        if db.scalar(sa.select(turns.c.id).filter_by(thread_id=thread.id)):
            lock(db, "turns")
            db.execute(turns.delete().filter_by(thread_id=thread.id))
            self._admit(db, but=thread)

    def _admit(self, db: sa.Connection, but: Thread) -> dict[str, str]:
        """Lets in as many as may run. Returns all that do, with their channels."""
        line = db.execute(sa.select(turns).order_by(turns.c.id)).all()
        running = {row.thread_id: row.channel for row in line if row.is_running}
        in_channel = Counter(running.values())
        for row in line:
            if not row.is_running and in_channel[row.channel] < row.most and len(running) < self._most_in_all:
                running[row.thread_id] = row.channel
                in_channel[row.channel] += 1
                db.execute(turns.update().filter_by(id=row.id).values(is_running=True))
                if row.thread_id != but.id:
                    signal(db, select_threads(db, threads.c.id == row.thread_id)[0], ADMITTED)
        return running

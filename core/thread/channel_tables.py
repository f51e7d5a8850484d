"""Keeps a channel's own tables in step with its events, so that nothing has to read all of the channel's logs."""

from core.events import Asked, Ending, Event, Learned, ModelCall, NotesChanged, ScheduleAdded, ScheduleChanged
from core.store.schedules import Schedule
from core.store.transaction import Transaction
from core.values import Thread


def update_channel(db: Transaction, thread: Thread, event: Event) -> None:
    channel = thread.channel
    match event:
        case ModelCall():
            db.spending.add(channel, event.at, event.model, event.usage)
            db.ledger.add(thread, event)
        case NotesChanged(is_kept=True):
            db.notes.add(channel, event.note)
        case NotesChanged():
            db.notes.delete(channel, event.note)
        case Learned():
            db.notes.add_for_agent(channel, event.note)
        case Ending() | Asked():
            db.keyboards.take_from(thread)
        case ScheduleAdded():
            new = Schedule(channel=channel, owner=event.by, task=event.task, cron=event.cron, timezone=event.timezone)
            db.schedules.add(new.due_after(event.at))
        case ScheduleChanged(change="removed"):
            db.schedules.delete(channel, event.number)
        case ScheduleChanged() if schedule := db.schedules.get(channel, event.number):
            db.schedules.save(schedule.due_after(event.at).model_copy(update={"is_paused": False, "failures": 0}))

"""`shellhand schedules`."""

import asyncio
import json
from datetime import UTC, datetime

from bots.app.wiring import Wiring
from bots.stderr import say
from core.standing.from_settings import as_schedule
from core.standing.listing import describe_trigger, next_run_of, source_of
from core.store.opening import open_database
from core.store.schedules import Schedule
from core.text.cutting import clip
from core.text.escapes import reveal_invisible


def run_schedules(*, as_json: bool) -> None:
    wiring = Wiring.load()
    schedules = asyncio.run(_read(wiring))
    hide = wiring.settings.masker.hide
    if as_json:
        for schedule in schedules:
            print(json.dumps(_fields_of(schedule) | {"task": hide(schedule.task)}))
        return
    public_url = wiring.settings.public_url if wiring.settings.port else "/"
    entries = [
        (
            f"{each.channel} {each.number or '-'} ({source_of(each)})",
            f"{each.rule.in_words}; {next_run_of(each)}",
            each.task,
        )
        for each in schedules
    ]
    for label, table in wiring.channels.named.triggers.items():
        entries.append((f"{table.channel} trigger {label}", describe_trigger(label, table, public_url), table.task))
    for title, when, task in entries:
        print(reveal_invisible(f"{title}\n  {when}\n  {clip(' '.join(hide(task).split()), 200)}"))
    if not entries:
        say("There are no schedules. Add a [schedules.NAME] table to shellhand.toml, or ask for one in chat.")


async def _read(wiring: Wiring) -> list[Schedule]:
    """The settings file counts as it is now, although `serve` may not have read it yet."""
    async with open_database(wiring.settings) as database:
        stored = await database.run(lambda db: db.schedules.all())
    schedules = [schedule for schedule in stored if not schedule.label]
    for label, table in wiring.channels.named.schedules.items():
        unchanged = (each for each in stored if each.label == label and each.model_copy(update=dict(table)) == each)
        schedules.append(next(unchanged, None) or as_schedule(label, table, datetime.now(UTC)))
    return sorted(schedules, key=lambda schedule: (schedule.channel, schedule.number))


def _fields_of(schedule: Schedule) -> dict[str, object]:
    fields = schedule.model_dump(include={"channel", "owner", "cron", "timezone"})
    next_run = None if schedule.is_paused else schedule.due_at.isoformat()
    return {**fields, "number": schedule.number or None, "name": schedule.label, "next_run": next_run}

"""`!schedules`, `!unschedule` and `!reschedule`."""

from typing import Literal

from core.chat.inbound.request import CommandRequest
from core.events import Event, Notice, ScheduleChanged
from core.standing.listing import describe_trigger, next_run_of, source_of
from core.store.schedules import Schedule
from core.text.cutting import clip, one_line

_LIST_CHARACTERS = 1800  # The whole list must fit in one message.
_MIN_LINE = 60
_NONE = "This channel has no schedules. To add one, ask me, as in: every weekday at 9, say which disks are over 80%."


async def schedules(request: CommandRequest) -> Event:
    lines = [
        f"{each.number}. {each.rule.in_words}; {next_run_of(each)}; {source_of(each)}: {_in_one_line(each.task)}"
        for each in await _of_channel(request)
    ]
    for label, table in request.channels.named.triggers.items():
        if table.channel == request.channel:
            lines.append(f"Trigger {label}, on {describe_trigger(label, table)}: {_in_one_line(table.task)}")
    if not lines:
        return Notice(text=_NONE)
    return Notice(text="\n".join(clip(line, max(_LIST_CHARACTERS // len(lines), _MIN_LINE)) for line in lines))


async def unschedule(request: CommandRequest) -> Event:
    return await _change(request, "removed")


async def reschedule(request: CommandRequest) -> Event:
    return await _change(request, "resumed")


async def _change(request: CommandRequest, change: Literal["removed", "resumed"]) -> Event:
    name = request.argument.strip("#.` ")
    found = next((each for each in await _of_channel(request) if name in (str(each.number), each.label)), None)
    if not found:
        return Notice(text="This channel has no schedule of that number. !schedules lists them.")
    if change == "removed" and found.label:
        return Notice(text=f"That one is [schedules.{found.label}] in shellhand.toml, so it has to be removed there.")
    if change == "resumed" and not found.is_paused:
        return Notice(
            text=f"Schedule {found.number} is not paused. To change its times, remove it and ask for a new one."
        )
    return ScheduleChanged(by=request.author, number=found.number, task=_in_one_line(found.task), change=change)


async def _of_channel(request: CommandRequest) -> list[Schedule]:
    return await request.logs.database.run(lambda db: db.schedules.of(request.channel))


def _in_one_line(task: str) -> str:
    return one_line(task, 300)

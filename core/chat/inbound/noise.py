"""`!quiet`, `!verbose`, `!mute` and `!unmute`."""

from core.chat.inbound.request import CommandRequest
from core.events import Event, MuteChanged, Notice, StepsChosen
from core.values import is_console


async def quiet(request: CommandRequest) -> Event:
    return StepsChosen(by=request.author, steps="summary")


async def verbose(request: CommandRequest) -> Event:
    return StepsChosen(by=request.author, steps="each")


async def mute(request: CommandRequest) -> Event:
    if request.message.seen_by == "its sender" or is_console(request.channel):
        return Notice(text="We are alone here, so every message is for me, and there is nothing to mute.")
    if not request.message.in_thread:
        return Notice(text="Outside a thread I hear only mentions and commands anyway. Say !mute in the thread.")
    return MuteChanged(by=request.author, is_muted=True)


async def unmute(request: CommandRequest) -> Event:
    if not (await request.thread_state()).is_muted:
        return Notice(text="This thread is not muted.")
    return MuteChanged(by=request.author, is_muted=False)

"""`!remember` and `!forget`."""

from core.chat.inbound.request import CommandRequest
from core.events import Event, NotesChanged, Notice
from core.store.notes import KeptNote

# Every note is sent with every model call.
_MAX_NOTES = 30
_MAX_LENGTH = 500
_LIST_CHARACTERS = 1300  # The whole list must fit in one message.


async def remember(request: CommandRequest) -> Event:
    text = _in_one_line(request.argument)
    notes = [note.text for note in await request.notes() if not note.is_agents]
    if len(text) > _MAX_LENGTH:
        problem = f"a note has at most {_MAX_LENGTH} characters. For more, use the extra_prompt setting."
    elif len(notes) >= _MAX_NOTES and text not in notes:
        problem = f"this channel has {_MAX_NOTES} notes already. !status lists them, and !forget drops one."
    else:
        return NotesChanged(by=request.author, note=text, is_kept=True)
    return Notice(text=f"Not kept: {problem}")


async def forget(request: CommandRequest) -> Event:
    notes = await request.notes()
    found = _matching(_in_one_line(request.argument), [note.text for note in notes])
    if len(found) == 1:
        return NotesChanged(by=request.author, note=found[0], is_kept=False)
    problem = "Several notes match that. Give the number of one." if found else "No note matches that."
    return Notice(text=f"{problem}\n{list_notes(notes)}")


def list_notes(notes: list[KeptNote]) -> str:
    if not notes:
        return "Notes: none"
    room = _LIST_CHARACTERS // len(notes)
    lines = ["Notes:"]
    for number, note in enumerate(notes, 1):
        shown = note.text if len(note.text) <= room else note.text[: room - 1] + "…"
        lines.append(f"{number}. {shown} (the agent's)" if note.is_agents else f"{number}. {shown}")
    return "\n".join(lines)


def _matching(text: str, notes: list[str]) -> list[str]:
    """A note can be named by its whole text, its number in the list, or a part of its text."""
    if text in notes:
        return [text]
    if text.isdecimal():
        return [note for number, note in enumerate(notes, 1) if str(number) == text]
    return [note for note in notes if text.casefold() in note.casefold()]


def _in_one_line(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())

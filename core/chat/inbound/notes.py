"""`!remember` and `!forget`."""

from core.events import NotesChanged, Notice
from core.values import Person

_MOST_NOTES, _LONGEST = 30, 500  # Each is sent with every model call.


def remember(text: str, notes: tuple[str, ...], by: Person) -> NotesChanged | Notice:
    if len(text) > _LONGEST:
        return Notice(
            text=f"Not kept: a note has at most {_LONGEST} characters. For more, use the extra_prompt setting."
        )
    if len(notes) >= _MOST_NOTES and text not in notes:
        return Notice(
            text=f"Not kept: this channel has {_MOST_NOTES} notes already. !status lists them, and !forget drops one."
        )
    return NotesChanged(by=by, note=text, is_kept=True)


def forget(text: str, notes: tuple[str, ...], by: Person) -> NotesChanged | Notice:
    """By its whole text, its number in the list, or a part that no other has."""
    found = (
        [note for note in notes if note == text]
        or [note for number, note in enumerate(notes, 1) if str(number) == text]
        or [note for note in notes if text.casefold() in note.casefold() and not text.isdecimal()]
    )
    if len(found) == 1:
        return NotesChanged(by=by, note=found[0], is_kept=False)
    problem = "Several notes match that. Give the number of one." if found else "No note matches that."
    return Notice(text=f"{problem}\n{listed(notes)}")


def listed(notes: tuple[str, ...]) -> str:
    room = 1300 // max(len(notes), 1)  # All must fit in one message.
    lines = [
        f"{number}. {note if len(note) <= room else note[: room - 1] + '…'}" for number, note in enumerate(notes, 1)
    ]
    return "\n".join(["Notes:", *lines]) if notes else "Notes: none"

"""The answers and notes that an event leads to. Steps, cards and files are not among them."""

from core.events import (
    Answered,
    Event,
    Failed,
    FileReceived,
    FolderGone,
    Message,
    NotesChanged,
    Notice,
    Stopped,
)
from core.ports.posts import TOKEN_ADVICE, Answer, Note
from core.reports.spending import spend_in_words
from core.text.escapes import strip_escapes
from core.values import Spend


def announcements_of(event: Event) -> list[Answer | Note]:
    match event:
        case Answered() if event.text:
            return [_answer("Answer", event.text, event.spend)]
        case Failed():
            return _failure(event)
        case Stopped() if event.text:
            return [Note("stopped", event.text)]
        case Message(had_token=True):
            problem = f"{event.author.name}, your message held a token or key. I did not keep it, and go on without it."
            return [Note("failed", f"{problem} {TOKEN_ADVICE}")]
        case FolderGone():
            return [Note("failed", event.text)]
        case Notice() | NotesChanged():
            return [Note("info", event.text)]
        case FileReceived() if event.problem is not None:
            return [Note("failed", f"I could not take {event.name}: {event.problem}")]
    return []


def _failure(event: Failed) -> list[Answer | Note]:
    posts: list[Answer | Note] = []
    if event.so_far:
        posts.append(_answer("So far", event.so_far, event.spend))
    if event.text:
        posts.append(Note("failed", event.text))
    return posts


def _answer(title: str, markdown: str, spend: Spend | None) -> Answer:
    footer = spend_in_words(spend) if spend else None
    return Answer(strip_escapes(markdown), title, footer)

"""The answers, notes and attachments that an event leads to, before they are masked and laid out."""

from core.events import (
    Answered,
    Event,
    Failed,
    FileReceived,
    FolderGone,
    Message,
    ModelChosen,
    ModelSwitched,
    MuteChanged,
    NotesChanged,
    Notice,
    StepsChosen,
    Stopped,
)
from core.ports.posts import TOKEN_ADVICE, Answer, Note
from core.reports.spending import spend_in_words
from core.values import LinkedFile, SharedFile, Spend, Thread, ThreadKind

Announcement = Answer | Note | SharedFile


def announcements_of(event: Event, thread: Thread) -> list[Announcement]:
    match event:
        case Answered() if event.text and thread.kind is ThreadKind.ASIDE:  # It must not pass for the task's end.
            return [_answer("About the card", event.text, None, event.notifies), *_attachments(event.files)]
        case Answered() if event.text:
            return [_answer("Answer", event.text, event.spend, event.notifies), *_attachments(event.files)]
        case Failed():
            return _failure(event)
        case Stopped() if event.text:
            return [Note("stopped", event.text)]
        case Message(had_token=True):
            problem = f"{event.author.name}, your message held a token or key. I did not keep it, and go on without it."
            return [Note("failed", f"{problem} {TOKEN_ADVICE}")]
        case FolderGone():
            return [Note("failed", event.text)]
        case Notice(is_progress=True) | ModelSwitched(is_repeat=False):
            return [Note("progress", event.text)]
        case Notice() | NotesChanged() | ModelChosen() | StepsChosen() | MuteChanged():
            return [Note("info", event.text)]
        case FileReceived() if event.problem is not None:
            return [Note("failed", f"I could not take {event.name}: {event.problem}")]
        case FileReceived() if event.flaw:
            return [Note("failed", event.flaw_in_words)]
    return []


def _attachments(linked: tuple[LinkedFile, ...]) -> list[Announcement]:
    posts: list[Announcement] = [each.file for each in linked if each.file]
    if remarks := [each.remark for each in linked if each.remark]:
        posts.append(Note("failed", "\n".join(remarks)))
    return posts


def _failure(event: Failed) -> list[Announcement]:
    posts: list[Announcement] = []
    if event.so_far:
        posts.append(_answer("So far", event.so_far, event.spend))
    if event.text:
        posts.append(Note("failed", event.text, event.notifies))
    return posts


def _answer(title: str, markdown: str, spend: Spend | None, notifies: tuple[str, ...] = ()) -> Answer:
    footer = spend_in_words(spend) if spend else None
    return Answer(markdown, title, footer, notifies)

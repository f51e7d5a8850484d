"""The answers, notes and attachments that an event leads to, before they are masked and laid out."""

from core.events import (
    Answered,
    CheckoutEnded,
    Event,
    Failed,
    FileReceived,
    FolderGone,
    JobEnded,
    KeyboardMoved,
    Message,
    ModelChosen,
    ModelSwitched,
    MuteChanged,
    NotesChanged,
    Notice,
    ScheduleChanged,
    StepsChosen,
    Stopped,
    StopRequested,
)
from core.ports.posts import TOKEN_ADVICE, Answer, Note, Step
from core.reports.looks import step_for_job
from core.reports.spending import spend_in_words
from core.values import LinkedFile, SharedFile, Spend, Thread, ThreadKind

_MAX_LISTED = 10

Announcement = Answer | Note | Step | SharedFile


def announcements_of(event: Event, thread: Thread) -> list[Announcement]:
    match event:
        case Answered():
            return [*_words_of(event, thread), *_attachments(event.files), *_left_running(event.left_running)]
        case JobEnded(is_told=True):
            return [step_for_job(event)]
        case Failed():
            return _failure(event)
        case StopRequested(in_browser=True):
            return [Note("info", f"{event.by.name} pressed Stop, in a browser.")]
        case Stopped() if event.text:
            return [Note("stopped", event.text)]
        case Message(had_token=True):
            problem = f"{event.author.name}, your message held a token or key. I did not keep it, and go on without it."
            return [Note("failed", f"{problem} {TOKEN_ADVICE}")]
        case CheckoutEnded() if event.problems:
            return [Note("failed", "\n".join(["The channel's repositories are not up to date.", *event.problems]))]
        case FolderGone():
            return [Note("failed", event.text)]
        case Notice(is_progress=True) | ModelSwitched(is_repeat=False):
            return [Note("progress", event.text)]
        case Notice() | NotesChanged() | ModelChosen() | StepsChosen() | MuteChanged() | ScheduleChanged():
            return [Note("info", event.text)]
        case KeyboardMoved(is_taken=True):
            return [Note("info", event.text)]
        case FileReceived() if event.problem is not None:
            return [Note("failed", event.problem_in_words)]
        case FileReceived() if event.flaw:
            return [Note("failed", event.flaw_in_words)]
    return []


def _words_of(answer: Answered, thread: Thread) -> list[Announcement]:
    if not answer.text:
        return []
    if thread.kind is ThreadKind.ASIDE:  # It must not pass for the task's end.
        return [_answer("About the card", answer.text, None, answer.notifies)]
    return [_answer("Answer", answer.text, answer.spend, answer.notifies)]


def _left_running(running: tuple[str, ...]) -> list[Announcement]:
    if not running:
        return []
    lines = [f"• {each}" for each in running[:_MAX_LISTED]]
    if len(running) > _MAX_LISTED:
        lines.append(f"and {len(running) - _MAX_LISTED} more")
    return [Note("summary", "\n".join(["Still running (!ps lists these, and !kill NUMBER ends one):", *lines]))]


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

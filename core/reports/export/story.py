"""Merges a thread's log and those of its manual commands and asides into one list of what people saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.events import (
    ActionEnded,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    Asked,
    Ending,
    Event,
    FileReceived,
    JobEnded,
    KeyboardMoved,
    Message,
    ModelCall,
    ModelChosen,
    ModelSwitched,
    QuestionClosed,
    Reply,
    StopRequested,
    Unreadable,
)
from core.ports.posts import Card, Note, Step
from core.reports.looks import card_for, note_for, step_for, step_for_job
from core.text.cutting import one_line
from core.values import Thread, Usage, Visual


@dataclass(frozen=True)
class Entry:
    at: datetime
    what: Message | Step | Card | Ending | Note
    by: str | None = None  # This person did it. With None, the agent did.
    usage: Usage | None = None  # The model's reply that led to the entry used this much.
    visuals: Sequence[Visual] = ()  # The model was shown these.

    @property
    def kind(self) -> str:
        return "ending" if isinstance(self.what, Ending) else type(self.what).__name__.lower()


@dataclass(frozen=True)
class Story:
    thread: Thread
    entries: Sequence[Entry]
    usage: Usage

    @property
    def title(self) -> str:
        first = next((entry.what.text for entry in self.entries if isinstance(entry.what, Message)), "")
        return one_line(first, 140)

    @property
    def steps(self) -> list[tuple[Entry, Step]]:
        return [(entry, entry.what) for entry in self.entries if isinstance(entry.what, Step)]


def describe_fault(entry: Entry, error: Exception) -> str:
    """Returns what is shown in place of an entry that can't be rendered."""
    return f"This {entry.kind} could not be shown, because of a fault in shellhand ({type(error).__name__})."


def build_story(thread: Thread, logs: Sequence[Sequence[Event]]) -> Story:
    entries = [entry for log in logs for entry in _entries(log)]
    entries.sort(key=lambda entry: entry.at)
    usage = sum((event.usage for log in logs for event in log if isinstance(event, ModelCall)), Usage())
    return Story(thread, entries, usage)


def _entries(log: Sequence[Event]) -> Iterator[Entry]:
    results = {event.action: event for event in log if isinstance(event, ActionEnded)}
    decisions = {event.approval: event for event in log if isinstance(event, ApprovalDecided)}
    closings = {event.question: event for event in log if isinstance(event, QuestionClosed)}
    files = [event for event in log if isinstance(event, FileReceived)]
    by = None
    usage = None
    for event in log:
        match event:
            case Message(aside=None, inherits=None):
                by = event.author.name if event.call else None
                visuals = [file.visual for file in files if file.visual and file.message == event.seq]
                yield Entry(event.at, event, visuals=visuals)
            case Reply():
                usage = event.usage
            case ActionStarted():
                result = results.get(event.seq)
                visuals = [result.visual] if result and result.visual else []
                yield Entry(event.at, step_for(event, result), by, usage, visuals)
                usage = None
            case ApprovalRequested():
                yield Entry(event.at, card_for(event, decisions.get(event.seq)))
            case JobEnded():
                yield Entry(event.at, step_for_job(event))
            case Asked():
                yield Entry(event.at, note_for(event, closings.get(event.seq)))
            case FileReceived(problem=str()):
                yield Entry(event.at, Note("failed", event.problem_in_words))
            case FileReceived(flaw=str()):
                yield Entry(event.at, Note("failed", event.flaw_in_words))
            case ModelSwitched():
                yield Entry(event.at, Note("info", event.text))
            case ModelChosen() | KeyboardMoved():
                yield Entry(event.at, Note("info", event.text), event.by.name)
            case StopRequested():
                yield Entry(event.at, Note("stopped", "Asked to stop."), event.by.name)
            case Unreadable():
                yield Entry(event.at, Note("failed", f"Event {event.seq} of this thread can't be read."))
            case Ending() if event.text:
                yield Entry(event.at, event, usage=usage)
                usage = None

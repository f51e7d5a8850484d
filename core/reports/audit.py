"""The audit trail, read from a thread's log: who asked, what ran and who approved, and what came in and went out."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from core.events import (
    ActionEnded,
    ActionStarted,
    Answered,
    ApprovalDecided,
    ApprovalRequested,
    Asked,
    CallRefused,
    Cleared,
    Ending,
    Event,
    FileReceived,
    Folded,
    JobEnded,
    KeyboardMoved,
    LinkOpened,
    LinkRequested,
    Message,
    ModelChosen,
    ModelSwitched,
    QuestionClosed,
    ScheduleChanged,
    StopRequested,
    TaskStarted,
)
from core.risk.verdict import Risk
from core.store.credential_uses import CredentialUse
from core.text.masking.content import CommandText, Content, OptionalText, Text
from core.tools.registry import traits_of
from core.values import UNKNOWN_PERSON, Person, Thread


class Entry(BaseModel):
    at: datetime
    channel: str
    thread: str
    asked_by: Person
    question: Text
    tool: str = ""
    command: CommandText = ""
    risk: Risk | None = Field(None, serialization_alias="class")  # Keys that submitted no command have none.
    reason: Annotated[str | None, Content.COMMAND] = None
    approval: str = "not needed"  # The others are pending, approved, denied, expired or withdrawn.
    decided_by: tuple[Person, ...] = ()
    is_standing: bool = False  # It had no card of its own, since an earlier 🔁 covered it.
    ran: bool = False
    status: OptionalText = None
    kind: Literal["command", "message", "file_in", "file_out", "model", "credential", "standing", "browser"] = "command"
    sent_by: Person | None = None
    quoted_from: str | None = None  # The file is this author's, and came with a message that quotes or follows theirs.
    text: OptionalText = None
    file: OptionalText = None
    credential: str | None = None
    host: str | None = None
    origin: str | None = None  # This schedule or trigger has started the task.


def audit_trail(thread: Thread, events: Sequence[Event]) -> list[Entry]:
    """An event may be missing from a damaged log. What comes after it is listed all the same."""
    trail = _Trail(thread, question_refs={event.question for event in events if isinstance(event, TaskStarted)})
    for event in events:
        trail.read(event)
    return trail.entries


def credential_entries(
    uses: Sequence[CredentialUse], conversation: Thread | None, events: Sequence[Event]
) -> list[Entry]:
    """`events` are those of the thread that the requests came from, if they came from one."""
    messages = {event.ref: event for event in reversed(events) if isinstance(event, Message)}
    questions = {event.seq: messages.get(event.question) for event in events if isinstance(event, TaskStarted)}
    return [_entry_for(use, conversation, questions.get(use.task or 0)) for use in uses]


def _entry_for(use: CredentialUse, conversation: Thread | None, question: Message | None) -> Entry:
    was_sent = use.approval in ("not needed", "approved") and not (use.status or "").startswith("not sent")
    return Entry(
        at=datetime.fromtimestamp(use.at, UTC),
        channel=use.channel,
        thread=conversation.id if conversation else "",
        asked_by=question.author if question else UNKNOWN_PERSON,
        question=question.topic if question else "",
        kind="credential",
        credential=use.credential,
        host=use.host,
        command=use.summary,
        risk="risky" if use.is_write else "read",
        approval=use.approval,
        decided_by=use.decided_by,
        ran=was_sent,
        status=use.status or ("no answer" if was_sent else "not sent"),
    )


class _Trail:
    def __init__(self, thread: Thread, question_refs: set[str]) -> None:
        self.entries: list[Entry] = []
        self._thread = thread
        self._question_refs = question_refs
        self._messages: dict[str, Message] = {}
        self._question: Message | None = None  # The question of the task that is running, or is about to.
        self._last_question: Message | None = None
        self._unsaved_files: dict[int, list[Entry]] = {}  # The key is the seq of their message.
        self._by_approval: dict[int, Entry] = {}
        self._open_question: Entry | None = None
        self._of_this_call: list[Entry] = []  # One call of keys may submit several lines.
        self._has_call_started = False

    def read(self, event: Event) -> None:
        match event:
            case Message():
                self._read_message(event)
            case FileReceived():
                self._read_file(event)
            case TaskStarted():
                self._question = self._messages.get(event.question)
            case ApprovalRequested(held=None):
                self._by_approval[event.seq] = self._add_judged(event, approval="pending")
            case ApprovalDecided() if event.approval in self._by_approval:
                entry = self._by_approval[event.approval]
                entry.approval = event.outcome
                entry.decided_by = event.by
            case ModelChosen():
                self._add(event, self._question, kind="model", sent_by=event.by, text=event.text)
            case ModelSwitched():
                self._add(event, self._question, kind="model", text=event.text)
            case ScheduleChanged():
                self._add(event, None, kind="standing", sent_by=event.by, text=event.text)
            case LinkRequested() | LinkOpened() | KeyboardMoved():
                self._add(event, None, kind="browser", sent_by=event.by, text=event.deed)
            case StopRequested(in_browser=True):
                self._add(event, None, kind="browser", sent_by=event.by, text="pressed Stop, in a browser")
            case Folded():
                question = self._question or self._last_question
                self._add(event, question, kind="message", sent_by=event.origin.stand_in, text=event.headline)
            case JobEnded():
                status = f"job {event.number} {event.outcome}"
                question = self._question or self._last_question
                self._add(event, question, tool="job", command=event.command, risk="read", ran=True, status=status)
            case Asked():
                self._open_question = self._add(
                    event, self._question, tool="ask", command=event.text, risk="read", ran=True
                )
            case QuestionClosed() if self._open_question:
                by = f" by {event.by.name} ({event.by.id})" if event.by else ""
                self._open_question.status = f"{event.outcome}{by}: {event.answer}".removesuffix(": ")
            case Cleared():
                self._read_clearance(event)
            case ActionStarted():
                self._read_start(event)
            case ActionEnded():
                self._read_result(event)
            case CallRefused():
                self._end_call()
            case Ending():
                self._read_ending(event)

    def _read_message(self, message: Message) -> None:
        self._messages[message.ref] = message
        self._question = self._question or message
        is_question = (message.ref in self._question_refs and not message.edits) or message is self._question
        question = message if is_question else self._question
        if message.origin and not message.inherits:  # A silent run that needs no step must show too.
            self._add(message, message, kind="standing", text=f"{message.origin.title} started this task")
        if not is_question:
            self._add(message, question, kind="message", sent_by=message.author, text=message.text)
        files: list[tuple[str, str | None]] = [(file.name, None) for file in message.files]
        files += [(file.name, quote.author) for quote in message.earlier + message.quotes for file in quote.files]
        self._unsaved_files[message.seq] = [
            self._add(message, question, kind="file_in", sent_by=message.author, quoted_from=author, file=name)
            for name, author in files
        ]

    def _read_file(self, received: FileReceived) -> None:
        for entry in self._unsaved_files.get(received.message, ()):
            if entry.file == received.name and not entry.status:
                entry.status = f"saved as {received.path}" if received.path else f"not saved: {received.problem}"
                return

    def _read_clearance(self, cleared: Cleared) -> None:
        if standing := self._by_approval.get(cleared.standing_approval or 0):
            entry = self._add_judged(cleared, approval="approved")
            entry.decided_by = standing.decided_by
            entry.is_standing = True
        elif not cleared.approval:
            entry = self._add_judged(cleared)
        else:
            entry = self._by_approval.get(cleared.approval) or self._add_judged(cleared, approval="approved")
        entry.ran = self._has_call_started
        self._of_this_call.append(entry)

    def _read_start(self, action: ActionStarted) -> None:
        self._has_call_started = True
        if traits_of(action.tool).uses_terminal:  # The gate sees only whole lines, so the keys get an entry too.
            self._of_this_call.append(self._add(action, self._question, tool=action.tool, command=action.input))
        for entry in self._of_this_call:
            entry.ran = True

    def _read_result(self, result: ActionEnded) -> None:
        for entry in self._of_this_call:
            entry.status = result.status
            if result.file:
                entry.kind = "file_out"
                entry.file = entry.command
        self._end_call()

    def _read_ending(self, ending: Ending) -> None:
        self._end_call()
        for linked in ending.files if isinstance(ending, Answered) else ():
            if linked.file:
                status = f"attached to the answer. {linked.remark}".removesuffix(". ")
                self._add(ending, self._question, kind="file_out", file=linked.path, status=status)
        if ending.question:
            self._last_question, self._question = self._question, None

    def _end_call(self) -> None:
        self._of_this_call = []
        self._has_call_started = False

    def _add_judged(self, event: ApprovalRequested | Cleared, approval: str = "not needed") -> Entry:
        verdict = {"risk": event.risk, "reason": event.reason, "approval": approval}
        return self._add(event, self._question, tool=event.tool, command=event.subject, **verdict)

    def _add(self, event: Event | Ending, question: Message | None, **fields: Any) -> Entry:
        entry = Entry(
            at=event.at,
            channel=self._thread.channel,
            thread=self._thread.id,
            asked_by=question.author if question else fields.get("sent_by") or UNKNOWN_PERSON,
            question=question.topic if question else "",
            origin=question.origin.title if question and question.origin else None,
            **fields,
        )
        self.entries.append(entry)
        return entry

"""One task: the work from a question to its ending, as far as the log has come."""

from dataclasses import dataclass, field
from datetime import datetime

from core.events import (
    ActionEnded,
    ActionKind,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    Asked,
    CallRefused,
    CheckoutEnded,
    CheckoutStarted,
    Cleared,
    Ending,
    Event,
    FolderGone,
    HistoryShortened,
    Intervened,
    Intervention,
    Message,
    ModelChosen,
    ModelSwitched,
    Nudged,
    Oriented,
    Picked,
    QuestionClosed,
    Reply,
    Summarised,
)
from core.ports.sandbox import TaskId
from core.thread.approval import Approval
from core.thread.question import Question
from core.values import Call, Spend, Usage


@dataclass(frozen=True)
class Attempt:
    """One call, and what came of it."""

    call: Call
    action: ActionStarted | None
    outcome: ActionEnded | CallRefused


@dataclass
class Task:
    id: TaskId
    question: Message
    started_at: datetime
    seen_through: int  # The seq of the last event that the model has been shown.
    ending: Ending | None = None
    damaged_seq: int | None = None  # This event can't be read, so what the task has done is not known.

    checkout: CheckoutStarted | CheckoutEnded | None = None
    needs_facts: bool = True  # The facts that it opens with are not logged yet, and the model has not been asked.
    switches: list[ModelSwitched] = field(default_factory=list)
    spare_model: str | None = None  # The task has moved on to this model, and stays there.

    # What the task has spent.
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds_waiting_for_people: float = 0
    waited_until: datetime | None = None

    # The model's last reply.
    calls: list[Call] = field(default_factory=list)  # These have no result yet.
    narration: str = ""  # This text came with the calls. The first step shows it, if that has no thought of its own.
    blank_replies_in_a_row: int = 0
    last_reply: Reply | None = None
    last_input_tokens: int = 0  # This is 0 once the history has been cut, or a person has stepped in.
    history_token_limit: int | None = None  # This is known only if the model's server cuts long requests.

    # The call at hand.
    approval: Approval | None = None
    open_question: Question | None = None
    action: ActionStarted | None = None  # The action is logged, and has no result yet.
    cleared: Cleared | None = None  # The gate has let it through with this.

    # What has happened so far.
    last_summarised: ActionStarted | None = None  # This is the latest step that has no message of its own.
    last_result: ActionEnded | None = None
    may_have_written: bool = False
    lasting_actions: list[str] = field(default_factory=list)
    sandbox_names: set[str] = field(default_factory=set)
    denied_concerns: list[set[str]] = field(default_factory=list)  # There is one set for each denied action.
    standing_approvals: dict[ActionKind, int] = field(default_factory=dict)  # The value is the approval's id.
    attempts: list[Attempt] = field(default_factory=list)  # These are the ones since a person last stepped in.
    attempts_at_nudge: int | None = None
    first_wait_seq: int | None = None  # The latest steps only looked at the terminal, and this was the first of them.
    folder_gone_seq: int = 0
    question_closed_seq: int = 0
    intervention: Intervened | None = None  # This was the last time that a person typed in the terminal, or reset it.
    screen_seq: int = 0  # This is the first event since that intervention that shows the screen.

    @property
    def is_waiting_for_approval(self) -> bool:
        return self.approval is not None and self.approval.is_open

    @property
    def has_acted(self) -> bool:
        return bool(self.action or self.last_result or self.damaged_seq)

    def spend(self, now: datetime) -> Spend:
        seconds = (now - self.started_at).total_seconds() - self.seconds_waiting_for_people
        return Spend(steps=self.steps, seconds=round(max(seconds, 0), 3), usage=self.usage)

    def spend_for_limits(self, now: datetime) -> Spend:
        """Otherwise a task could keep itself going for ever, from one job to the next."""
        return self.spend(now) + (self.question.inherits or Spend())

    def count_wait(self, began: datetime, ended: datetime) -> None:
        """Several cards may be open at once."""
        self.seconds_waiting_for_people += (ended - max(began, self.waited_until or began)).total_seconds()
        self.waited_until = ended

    def apply(self, event: Event) -> None:
        match event:
            case Message():
                self._start_afresh()
            case Reply():
                self._take_reply(event)
            case CheckoutStarted():
                self.checkout = event
                self.sandbox_names.add(event.sandbox)
            case CheckoutEnded():
                self.checkout = event
            case Oriented():
                self.needs_facts = False
            case Summarised():
                self.usage += event.usage
            case ModelSwitched():
                self.switches.append(event)
                self.spare_model = event.model
            case ModelChosen():
                self.spare_model = None
                self.last_input_tokens = 0
            case Cleared():
                self._take_clearance(event)
            case ActionStarted():
                self._start_action(event)
            case ActionEnded() | CallRefused():
                self._finish_call(event)
            case ApprovalDecided() if self.approval and self.approval.id == event.approval:
                self._take_decision(self.approval, event)
            case ApprovalRequested():
                self.may_have_written = True  # The gate may have had copies made, to see what an undo would cover.
            case Asked():
                self.open_question = Question(event)
            case Picked() if self.open_question:
                self.open_question.count(event)
            case QuestionClosed() if self.open_question:
                self._close_question(self.open_question, event)
            case Intervened() if event.kind not in (Intervention.RUN, Intervention.UNDO, Intervention.IMPORT):
                self.intervention = event
                self.screen_seq = event.seq if event.output else 0
                self._start_afresh()
            case HistoryShortened():
                self.last_input_tokens = 0
                self.history_token_limit = event.room or self.history_token_limit
            case FolderGone():
                self.folder_gone_seq = event.seq
            case Nudged():
                self.attempts_at_nudge = len(self.attempts)

    def _start_afresh(self) -> None:
        """A person has stepped in, so what was a repeat may now be worth trying, and needs a message of its own."""
        self.attempts = []
        self.attempts_at_nudge = None
        self.first_wait_seq = None
        self.last_input_tokens = 0

    def _take_reply(self, reply: Reply) -> None:
        self.needs_facts = False
        self.last_reply = reply
        self.seen_through = reply.seen_through
        self.calls = list(reply.calls)
        self.narration = reply.text.strip()
        self.usage += reply.usage
        self.last_input_tokens = reply.usage.input_tokens
        self.blank_replies_in_a_row = 0 if reply.calls else self.blank_replies_in_a_row + 1

    def _take_clearance(self, cleared: Cleared) -> None:
        self.cleared = cleared
        self.may_have_written |= cleared.risk != "read"
        if cleared.is_lasting:
            self.lasting_actions.append(cleared.subject)

    def _start_action(self, action: ActionStarted) -> None:
        self.action = action
        self.narration = ""
        if action.summary:
            self.last_summarised = action
        if action.sandbox:
            self.sandbox_names.add(action.sandbox)
        if action.input or action.summary:
            self.first_wait_seq = None
        else:  # An action with no input only waits and looks.
            self.first_wait_seq = action.continues or action.seq

    def _finish_call(self, outcome: ActionEnded | CallRefused) -> None:
        if not self.damaged_seq:
            self.attempts.append(Attempt(self.calls.pop(0), self.action, outcome))
        self.approval = None
        self.cleared = None
        self.steps += 1
        if isinstance(outcome, ActionEnded):
            self.action = None
            self.last_result = outcome
            self.may_have_written |= bool(outcome.screen)
            if outcome.screen and not self.screen_seq:
                self.screen_seq = outcome.seq

    def _close_question(self, question: Question, closing: QuestionClosed) -> None:
        self.count_wait(question.asked.at, closing.at)
        self.open_question = None
        self.question_closed_seq = closing.seq
        self.calls = self.calls[1:]
        self.steps += 1
        self._start_afresh()

    def _take_decision(self, approval: Approval, decision: ApprovalDecided) -> None:
        self.count_wait(approval.request.at, decision.at)
        if decision.stands:
            self.standing_approvals |= dict.fromkeys(approval.request.kinds, approval.id)
        if decision.outcome == "denied":
            self.denied_concerns.append(set(approval.request.concerns))

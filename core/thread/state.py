"""Events in, state out. The state depends on nothing but the events, so a restart finds it exactly as it was."""

from dataclasses import dataclass

from core.events import (
    ActionEnded,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    AsideOpened,
    Briefed,
    Ending,
    Equipped,
    Event,
    Failed,
    FileReceived,
    Folded,
    Guided,
    JobEnded,
    Message,
    ModelChosen,
    MuteChanged,
    Notice,
    PutOff,
    Reply,
    Skill,
    StepsChosen,
    Stopped,
    StopRequested,
    TaskStarted,
    Voted,
)
from core.ports.sandbox import TaskId
from core.thread.approval import Approval
from core.thread.task import Task
from core.values import Attachment, Steps, Thread


@dataclass(frozen=True)
class Job:
    number: int
    action: ActionStarted
    task: Task


class ThreadState:
    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self.events: list[Event] = []
        self.last_task: Task | None = None
        self.tasks: dict[int, Task] = {}  # The key is the seq of the task's start.
        self.briefing: Briefed | None = None
        self.equipment = Equipped()
        self.guidance: list[Guided] = []
        self.chosen_model: str | None = None
        self.chosen_steps: Steps | None = None
        self.is_muted = False
        self.approvals: dict[int, Approval] = {}
        self.unread: list[Message] = []  # No model has seen these, and no stop has dropped them.
        self.unsaved_files: list[tuple[Message, Attachment]] = []  # These are not in the sandbox yet.
        self.saved_files: dict[str, str] = {}  # The path of each saved file, by the platform's id for it.
        self.jobs: dict[int, Job] = {}  # These are not known to have ended.
        self.later_run: tuple[PutOff, Message] | None = None  # It comes with the question of the task that set it.
        self.folded: list[Folded] = []  # No model has seen these alerts, and no stop has dropped them.
        self.is_led_by_people = False  # The latest message is a person's. No alert may join their task.
        self.stops: list[StopRequested] = []  # These have not been carried out yet.
        self.untold_damage: list[int] = []  # These events can't be read, and the thread has not been told.

    @property
    def seq(self) -> int:
        """The seq of the latest event."""
        return len(self.events)

    @property
    def task(self) -> Task | None:
        """The task that is running."""
        if self.last_task and not self.last_task.ending:
            return self.last_task
        return None

    @property
    def open_approvals(self) -> list[Approval]:
        return [approval for approval in self.approvals.values() if approval.is_open]

    @property
    def standing_work(self) -> list[Message]:
        """The questions of a schedule or a trigger that are not over: their task, its jobs or a later run go on."""
        tasks = [job.task for job in self.jobs.values()] + ([self.task] if self.task else [])
        questions = [*self.unread, *(task.question for task in tasks), *(self.later_run[1:] if self.later_run else ())]
        return [question for question in questions if question.origin]

    @property
    def skills(self) -> dict[str, Skill]:
        """A repository's skill can't take the place of one of the team's."""
        of_repositories = [skill for guided in self.guidance for skill in guided.skills]
        return {skill.name: skill for skill in [*of_repositories, *self.equipment.skills]}

    def held_writes(self, task: Task) -> list[Approval]:
        """Returns the cards for the requests that the task's programs have sent."""
        return [each for each in self.approvals.values() if each.request.held and each.request.held.task == task.id.seq]

    def start_of(self, result: ActionEnded) -> ActionStarted:
        action = self.events[result.action - 1]
        assert isinstance(action, ActionStarted)
        return action

    def apply(self, event: Event) -> None:
        self.events.append(event)
        if self.task:
            self.task.apply(event)
        match event:
            case Message():
                self._receive(event)
            case FileReceived(shown=None):
                self._take_file(event)
            case Briefed():
                self.briefing = event
            case Equipped():
                self.equipment = event
            case Guided():
                self.guidance.append(event)
            case ModelChosen():
                self.chosen_model = event.model
            case StepsChosen():
                self.chosen_steps = event.steps
            case MuteChanged():
                self.is_muted = event.is_muted
            case TaskStarted():
                self._start_task(event)
            case Reply():
                self._mark_read(event.seen_through)
            case ApprovalRequested():
                self._open_approval(event)
            case Voted() if self.approvals[event.approval].is_open:
                self.approvals[event.approval].count(event)
            case ApprovalDecided():
                self._close_approval(self.approvals[event.approval], event)
            case AsideOpened():
                for approval in self.open_approvals:
                    approval.answered_through = event.through
            case ActionEnded(began_job=int(number)) if self.last_task:
                self.jobs[number] = Job(number, self.start_of(event), self.last_task)
            case ActionEnded(ended_job=int(number)) | JobEnded(number=number):
                self.jobs.pop(number, None)
            case PutOff() if self.task:
                self.later_run = (event, self.task.question)
            case Folded():
                self.folded.append(event)
            case StopRequested():
                self.stops.append(event)
            case Notice():
                self.untold_damage = [seq for seq in self.untold_damage if seq not in event.damaged]
            case Ending():
                self._end_task(event)

    def _receive(self, message: Message) -> None:
        self.unread.append(message)
        self.is_led_by_people = not message.origin
        if self.later_run and message.later_runs == self.later_run[0].number:
            self.later_run = None
        if message.aside:
            self.chosen_model = message.aside.model
            self.chosen_steps = message.aside.steps
        quoted_files = [file for quote in message.earlier + message.quotes for file in quote.files]
        self.unsaved_files += [(message, file) for file in [*message.files, *quoted_files]]
        for approval in self.open_approvals:
            approval.remarks.append(message)

    def _open_approval(self, request: ApprovalRequested) -> None:
        asker = self.task.question.asker if self.task else None
        self.approvals[request.seq] = Approval(request, request.held.asked_by if request.held else asker)
        if self.task and request.blocks_task:
            self.task.approval = self.approvals[request.seq]

    def _close_approval(self, approval: Approval, decision: ApprovalDecided) -> None:
        approval.decision = decision
        held = approval.request.held
        if held and self.task and self.task.action and self.task.action.seq == held.action:
            self.task.count_wait(approval.request.at, decision.at)

    def _take_file(self, received: FileReceived) -> None:
        _, file = self.unsaved_files.pop(0)
        if file.id and received.path:
            self.saved_files[file.id] = received.path

    def _start_task(self, started: TaskStarted) -> None:
        question = self.unread[0]
        task_id = TaskId(self.thread.id, started.seq, self.thread.parent_id)
        self.last_task = Task(task_id, question, started.at, seen_through=started.seq)
        self.tasks[started.seq] = self.last_task
        if question.call:  # A manual command has no model to read it.
            self.last_task.calls.append(question.call)
            self._mark_read(started.seq)

    def _end_task(self, ending: Ending) -> None:
        self._mark_read(ending.through)
        if isinstance(ending, Failed) and self.later_run and self.later_run[1].ref == ending.question:
            self.later_run = None
        if isinstance(ending, Stopped):
            self.later_run = None
            self.folded = [alert for alert in self.folded if alert.seq > ending.through]
            self.stops = [stop for stop in self.stops if stop.seq > ending.through]
        if self.last_task and _is_ending_of(self.last_task, ending):
            self.last_task.ending = ending

    def _mark_read(self, seq: int) -> None:
        self.unread = [message for message in self.unread if message.seq > seq]
        if not self.is_led_by_people:
            self.folded = [alert for alert in self.folded if alert.seq > seq]


def _is_ending_of(task: Task, ending: Ending) -> bool:
    if task.ending:  # A stop may end a task again, to kill what it left running.
        return ending.question == task.question.ref
    # A thread runs one task at a time, so any ending that names a question ends the running task.
    return ending.question is not None

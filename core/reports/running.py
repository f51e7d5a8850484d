"""A channel's current tasks, as the terminal's page lists them."""

from dataclasses import dataclass
from functools import lru_cache

from cachetools import LRUCache

from core.events import ActionEnded, ActionStarted, Answered, Ending, Failed, Stopped
from core.reports.export.markdown import markdown_as_html
from core.reports.looks import step_for
from core.store.transaction import Transaction
from core.text.cutting import clip
from core.text.escapes import reveal_invisible
from core.text.masking.content import masked
from core.thread.log import ThreadLogs
from core.thread.state import ThreadState
from core.thread.task import Task
from core.values import Thread, ThreadKind

_MAX_TASKS = 8
_MAX_STEPS = 30
_MAX_WORDS = 400  # This counts characters, as does the next.
_MAX_OUTPUT = 1200
_ENDINGS: dict[type[Ending], str] = {Answered: "answered", Failed: "failed", Stopped: "stopped"}


@dataclass(frozen=True)
class StepView:
    seq: int
    thought: str
    headline: str
    output: str
    status: str
    ok: bool | None  # It is None while the step runs.


@dataclass(frozen=True)
class TaskView:
    thread: str
    asker: str
    question: str
    state: str
    steps: tuple[StepView, ...]
    ending: str | None  # This is HTML.
    only_for: str | None  # The task is in this private conversation.


class RunningTasks:
    def __init__(self, logs: ThreadLogs, channel: str) -> None:
        self._logs = logs
        self._channel = channel
        self._steps: LRUCache[tuple[str, int, bool], StepView] = LRUCache(_MAX_TASKS * _MAX_STEPS)
        self._hide = lru_cache(3 * _MAX_TASKS)(logs.masker.hide)
        self._as_html = lru_cache(_MAX_TASKS)(markdown_as_html)

    async def read(self) -> list[TaskView]:
        """Returns the tasks that run, and the one that was asked for last, even if that is over."""
        busy, latest = await self._logs.database.run(self._find_threads)
        views = []
        for thread, is_private in {**busy, **latest}.items():
            state = (await self._logs.open(thread)).state
            if task := state.last_task if thread in latest else state.task:
                views.append(self._view(state, task, is_private))
            if len(views) == _MAX_TASKS:
                break
        return views

    def _find_threads(self, db: Transaction) -> tuple[dict[Thread, bool], dict[Thread, bool]]:
        """Each thread comes with whether it is private."""
        busy = [thread for thread in db.threads.busy(self._channel) if thread.kind is not ThreadKind.ASIDE]
        latest = db.threads.last_asked(self._channel)
        return (
            {thread: db.threads.is_private(thread.main) for thread in busy},
            {latest: db.threads.is_private(latest.main)} if latest else {},
        )

    def _view(self, state: ThreadState, task: Task, is_private: bool) -> TaskView:
        events = state.events[task.id.seq :]
        actions = [event for event in events if isinstance(event, ActionStarted)][-_MAX_STEPS:]
        results = {event.action: event for event in events if isinstance(event, ActionEnded)}
        return TaskView(
            thread=state.thread.id,
            asker=task.question.author.name,
            question=self._shown(task.question.topic, _MAX_WORDS),
            state=self._shown(_state_of(task), _MAX_WORDS),
            steps=tuple(self._step(state.thread, action, results.get(action.seq)) for action in actions),
            ending=str(self._as_html(self._shown(task.ending.text, _MAX_OUTPUT))) if task.ending else None,
            only_for=state.thread.main.id if is_private else None,
        )

    def _step(self, thread: Thread, action: ActionStarted, result: ActionEnded | None) -> StepView:
        key = (thread.id, action.seq, result is not None)
        if key not in self._steps:
            step = step_for(masked(action, self._logs.masker.hide), result)
            self._steps[key] = StepView(
                seq=action.seq,
                thought=clip(step.action.thought or "", _MAX_WORDS),
                headline=clip(step.headline, _MAX_WORDS),
                output="" if result and result.screen else self._logs.masker.hide(step.output(_MAX_OUTPUT)),
                status=step.status if result else "running",
                ok=result.ok if result else None,
            )
        return self._steps[key]

    def _shown(self, text: str, limit: int) -> str:
        return clip(self._hide(text), limit)


def _state_of(task: Task) -> str:
    if task.ending:
        return _ENDINGS[type(task.ending)]
    if task.approval and task.approval.is_open:
        return f"waiting for approval in chat: {reveal_invisible(task.approval.request.subject)}"
    return "waiting for an answer in chat" if task.open_question else "working"

"""The `schedule` tool."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from core.events import ActionEnded, Event, Message, PutOff, ScheduleAdded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.settings.cron import Rule, parse_cron, parse_timezone
from core.text.wording import duration
from core.tools.base import Action, NotAllowedError, Text, ToolContext, Traits

_MIN_GAP_SECONDS = 300
_MAX_LATER_RUNS = 10
_MAX_DELAY_SECONDS = 7 * 24 * 3600
_RUNS_ON_A_CARD = 3
_LATER_RUN_SET = (
    "set, in place of any other: a thread has one later run at a time. "
    "It goes on by itself then, also after the answer, unless !stop cancels it"
)


class Schedule(Action):
    """Do a task regularly (cron), or once later in this thread (in_seconds)."""

    name = "schedule"
    needs = "chat"
    traits = Traits(
        ToolLook("⏰ ", card_question="Add this schedule?"), needs_sandbox=False, can_be_joined=False, only_logs=True
    )

    task: Text = Field(pattern=r"\S", max_length=1000, description="Complete by itself")
    cron: Annotated[str, AfterValidator(parse_cron)] | None = None
    in_seconds: float | None = Field(None, gt=0, le=_MAX_DELAY_SECONDS)
    timezone: Annotated[str, AfterValidator(parse_timezone)] | None = Field(None, description="Default: the asker's")

    _question: Message = PrivateAttr()

    @model_validator(mode="before")
    @classmethod
    def _blank_means_absent(cls, arguments: object) -> object:
        """Some models fill in every argument."""
        if not isinstance(arguments, dict):
            return arguments
        return {name: value for name, value in arguments.items() if name == "task" or value not in ("", 0)}

    @model_validator(mode="after")
    def _check_when(self) -> Self:
        if bool(self.cron) == bool(self.in_seconds):
            raise ValueError("give either cron or in_seconds")
        if self.cron and Rule(self.cron, "UTC").shortest_gap_seconds(datetime.now(UTC)) < _MIN_GAP_SECONDS:
            raise ValueError(f"a schedule from chat runs at most every {duration(_MIN_GAP_SECONDS)}")
        return self

    def for_question(self, question: Message) -> Self:
        if self.cron and question.origin:
            raise NotAllowedError("only a task that a person has asked for can add a schedule.")
        if not self.cron and question.later_runs >= _MAX_LATER_RUNS:
            raise NotAllowedError(
                f"this is the {_MAX_LATER_RUNS}th later run in a row, and the last. Say how it stands."
            )
        self._question = question
        if not self.timezone and question.timezone:
            with suppress(ValueError):  # The platform may know a zone that is newer than our tz database.
                return self.model_copy(update={"timezone": parse_timezone(question.timezone)})
        return self

    @property
    def input(self) -> str:
        when = self._rule.in_words if self.cron else f"In {duration(self.in_seconds or 0)}"
        return f"{when}: {self.task}"

    @property
    def submission(self) -> Submission:
        if not self.cron:
            return Submission(self.input, finding=Finding("read", "only sets a later run in this thread"))
        reason = "it would run by itself from now on, each time in a new thread of this channel"
        runs = islice(self._rule.runs_after(datetime.now(UTC)), _RUNS_ON_A_CARD)
        details = "\n".join([f"Next runs ({self.cron}):", *map(self._rule.local, runs)])
        return Submission(
            self.input, details=details, finding=Finding("risky", reason, (self.input,)), always_asks=True
        )

    @property
    def is_channel_wide(self) -> bool:
        return bool(self.cron)

    def events(self) -> list[Event]:
        if self.cron:
            return [
                ScheduleAdded(by=self._question.author, task=self.task, cron=self.cron, timezone=self._rule.timezone)
            ]
        until = datetime.now(UTC) + timedelta(seconds=self.in_seconds or 0)
        return [PutOff(task=self.task, until=until, number=self._question.later_runs + 1)]

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        if self.cron:
            first = self._rule.local(self._rule.next_after(datetime.now(UTC)))
            status = f"scheduled, first for {first}; !schedules lists it, and !unschedule NUMBER removes it"
        else:
            status = _LATER_RUN_SET
        return ActionEnded(action=action.seq, ok=True, output="", status=status)

    @property
    def _rule(self) -> Rule:
        return Rule(self.cron or "", self.timezone or "UTC")

"""Notices when the agent is going round in circles: it is told so first, and its task is ended if it goes on."""

import re
from dataclasses import dataclass

from core.events import ActionEnded, ActionStarted, CallRefused
from core.ports.posts import output_for_people
from core.text.cutting import clip, excerpt
from core.text.wording import count, fenced
from core.thread.task import Attempt, Task

_NUDGE_AT = 3
_END_AT = 8
_LONGEST_CYCLE = 6
_WINDOW = 16  # The same failure is counted within this many steps, whatever came between.
_PATIENT_SECONDS = 30  # A wait this long spends next to nothing, and the task's time limit bounds it.

_PROMPT = re.compile(r"^\S.*?\[(\d+)\]\$ ?(.*)$", re.MULTILINE)
# This matches times and ids, but not counts, since fewer failing tests are progress.
_NUMBER = re.compile(
    r"\b(?:\d+[:.]\d[\d:.]*|\d+(?= ?m?s\b)|(?=[\da-fx-]{3})(?:0x)?[\da-f-]*\d[\da-f-]*)(?!\d* (?:fail|pass|error|test))"
)


@dataclass(frozen=True)
class _Step:
    """A step, reduced to what tells whether it repeats another."""

    label: str
    outcome: ActionEnded | str  # This is the result, or why there is none.
    identity: tuple[str, str] | None  # This is equal for the same call with the same result, or None if never a repeat.
    failure: str | None  # This is equal for the same failure.


@dataclass(frozen=True)
class Repetition:
    steps: int
    tried: list[str]
    result: str
    is_hopeless: bool

    @property
    def nudge(self) -> str:
        tried = ", ".join(f"`{clip(label, 100)}`" for label in self.tried)
        return (
            f"[You are repeating yourself: {count(self.steps, 'step')} of {tried} have given the same result. Doing it "
            "again will not help. Change your approach, or say with `done` what is in the way. If you are waiting for "
            f"something, wait {_PATIENT_SECONDS} seconds or more in one step. If you go on like this, the task ends.]"
        )

    @property
    def summary(self) -> str:
        tried = "\n".join(clip(label, 200) for label in self.tried)
        return f"What I tried:\n\n{fenced(tried)}\n\nWhat blocks it:\n\n{fenced(self.result)}"

    @property
    def verdict(self) -> str:
        return (
            f"I stopped, because I kept repeating myself: {count(self.steps, 'step')} gave the same result. "
            "Reply here with a hint, and I will go on."
        )


def find_repetition(task: Task) -> Repetition | None:
    """Returns None also while the last nudge has not had its chance."""
    steps = _repeated_steps([_reduce(attempt) for attempt in task.attempts[-_WINDOW:]])
    if len(steps) < _NUDGE_AT:
        return None
    is_hopeless = False
    if task.attempts_at_nudge is not None:
        since_nudge = len(task.attempts) - task.attempts_at_nudge
        is_hopeless = 0 < since_nudge < _WINDOW and len(steps) >= _END_AT
        if since_nudge < _NUDGE_AT and not is_hopeless:
            return None
    failures = [step for step in steps if step.failure]
    blocker = failures[-1] if failures else steps[-1]
    tried = list(dict.fromkeys(step.label for step in steps))
    return Repetition(len(steps), tried, _shown(blocker.outcome), is_hopeless)


def _repeated_steps(steps: list[_Step]) -> list[_Step]:
    same_failures = [step for step in steps if step.failure and step.failure == steps[-1].failure]
    return max(same_failures, _final_cycle(steps), key=len)


def _final_cycle(steps: list[_Step]) -> list[_Step]:
    """Returns the last steps, if two or more of them only repeat recent ones, along with the steps that they repeat."""
    start = len(steps)
    repeats = 0
    for index in reversed(range(len(steps))):
        identity = steps[index].identity
        recent = range(max(index - _LONGEST_CYCLE, 0), index)
        twins = [earlier for earlier in recent if identity and steps[earlier].identity == identity]
        if not twins:
            break
        start = min(start, twins[-1])
        repeats += 1
    return steps[start:] if repeats >= 2 else []


def _reduce(attempt: Attempt) -> _Step:
    call = attempt.call
    action = attempt.action
    outcome = attempt.outcome
    if isinstance(outcome, CallRefused) or not action:
        reason = outcome.reason if isinstance(outcome, CallRefused) else outcome.status
        return _Step(f"{call.name} {call.arguments}", reason, identity=(call.name, reason), failure=reason)

    result = _last_command_only(outcome) if outcome.screen and action.input else outcome
    label = action.input or "(waiting)"
    if not result.ok:
        return _reduce_failure(action, result, label)
    if (result.at - action.at).total_seconds() >= _PATIENT_SECONDS:
        return _Step(label, result, identity=None, failure=None)
    status = result.status.partition("output is in")[0]  # The saved output has a new path each time.
    return _Step(label, result, identity=(action.tool + action.input, result.output + status), failure=None)


def _shown(outcome: ActionEnded | str) -> str:
    if isinstance(outcome, str):
        return outcome
    return f"{excerpt(output_for_people(outcome).strip(), lines=8, size=800)}\n[{outcome.status}]".lstrip()


def _last_command_only(result: ActionEnded) -> ActionEnded:
    """The screen scrolls, so if the shell is back at its prompt, only the last command's part of it counts."""
    prompts = list(_PROMPT.finditer(result.output))
    if len(prompts) < 2 or prompts[-1][2] != "▮":
        return result
    output = result.output[prompts[-2].end() : prompts[-1].start()]
    exit_code = prompts[-1][1]
    command_only = {"output": output, "screen": None, "status": f"exit {exit_code}", "ok": exit_code == "0"}
    return result.model_copy(update=command_only)


def _reduce_failure(action: ActionStarted, result: ActionEnded, label: str) -> _Step:
    # Times and ids differ from one try to the next. A number that the command names is part of what it asked.
    named = set(_NUMBER.findall(action.input))
    output = _NUMBER.sub(lambda number: number[0] if number[0] in named else "#", result.output)
    failure = output + result.status.partition(";")[0]
    without_comments = re.sub(r"(?<!\S)#.*", "", action.input)
    command = " ".join(without_comments.split())
    identity = (action.tool + command, failure)
    # grep and test just say no, and may do so for each item of a list. That is no repeat unless the command is.
    is_just_no = result.output.strip() in ("", "0") and result.status == "exit 1"
    return _Step(label, result, identity, failure=command + failure if is_just_no else failure)

"""Notices when the agent is going round in circles: it is told so first, and its task is ended if it goes on."""

import re
from dataclasses import dataclass

from core.events import CallRefused
from core.text.cutting import clip, excerpt
from core.text.wording import count, fenced
from core.thread.log import Attempt, Task

_NUDGE_AT, _END_AT = 3, 8
_LONGEST_CYCLE = 6
_REMEMBERED = 16  # Steps in which the same failure is counted, whatever came between.
_PATIENT_SECONDS = 30  # A wait this long spends next to nothing, and the task's time limit bounds it.

_PROMPT = re.compile(r"^\S.*?\[(\d+)\]\$ ?(.*)$", re.MULTILINE)
# Times and ids, but not counts: fewer failing tests are progress.
_NUMBER = re.compile(
    r"\b(?:\d+[:.]\d[\d:.]*|\d+(?= ?m?s\b)|(?=[\da-fx-]{3})(?:0x)?[\da-f-]*\d[\da-f-]*)(?!\d* (?:fail|pass|error|test))"
)


@dataclass(frozen=True)
class _Seen:
    label: str
    shown: str
    identity: tuple[str, str] | None  # Alike for the same call with the same result. None if it can't be a repeat.
    failure: str | None  # Alike for the same failure.


@dataclass(frozen=True)
class Rut:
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


def rut_of(task: Task) -> Rut | None:
    """None also while a nudge has not had its chance."""
    seen = [_seen(attempt) for attempt in task.attempts[-_REMEMBERED:]]
    failures = [step for step in seen if step.failure and step.failure == seen[-1].failure]
    cycle, repeats = _cycle(seen)
    steps = max(failures, cycle if repeats >= 2 else [], key=len)
    if len(steps) < _NUDGE_AT:
        return None
    is_nudged = task.nudged_after is not None and len(task.attempts) - task.nudged_after < _REMEMBERED
    is_hopeless = is_nudged and len(steps) >= _END_AT and task.nudged_after != len(task.attempts)
    if not is_hopeless and task.nudged_after is not None and len(task.attempts) - task.nudged_after < _NUDGE_AT:
        return None
    blocker = next((step for step in reversed(steps) if step.failure), steps[-1])
    return Rut(len(steps), list(dict.fromkeys(step.label for step in steps)), blocker.shown, is_hopeless)


def _cycle(seen: list[_Seen]) -> tuple[list[_Seen], int]:
    """The last steps that only repeat recent ones, with the steps that they repeat; and how many are repeats."""
    start, repeats = len(seen), 0
    for index in reversed(range(len(seen))):
        earlier = range(max(index - _LONGEST_CYCLE, 0), index)
        twins = [each for each in earlier if seen[index].identity and seen[each].identity == seen[index].identity]
        if not twins:
            break
        start, repeats = min(start, twins[-1]), repeats + 1
    return seen[start:], repeats


def _seen(attempt: Attempt) -> _Seen:
    call, action, outcome = attempt.call, attempt.action, attempt.outcome
    if isinstance(outcome, CallRefused) or not action:
        reason = outcome.reason if isinstance(outcome, CallRefused) else outcome.status
        return _Seen(f"{call.name} {call.arguments}", reason, (call.name, reason), reason)
    output, status, ok = outcome.output, outcome.status, outcome.ok
    prompts = list(_PROMPT.finditer(output)) if outcome.screen and action.input else []
    if len(prompts) > 1 and prompts[-1][2] == "▮":  # The screen scrolls, so only the last command's part counts.
        output, status = output[prompts[-2].end() : prompts[-1].start()], f"exit {prompts[-1][1]}"
        ok = status == "exit 0"
    label = action.input or "(waiting)"
    shown = f"{excerpt(output.strip(), lines=8, size=800)}\n[{status}]".lstrip()
    if ok and (outcome.at - action.at).total_seconds() >= _PATIENT_SECONDS:
        return _Seen(label, shown, None, None)
    result = f"{output}{status.partition('output is in')[0]}"
    if ok:
        return _Seen(label, shown, (action.tool + action.input, result), None)
    # Times and ids differ from one try to the next. A number that the command names is part of what it asked.
    named = set(_NUMBER.findall(action.input))
    result = _NUMBER.sub(lambda number: number[0] if number[0] in named else "#", output) + status.partition(";")[0]
    is_just_no = output.strip() in ("", "0") and status == "exit 1"  # As from grep or test, for each item of a list.
    asked = " ".join(re.sub(r"(?<!\S)#.*", "", action.input).split())
    return _Seen(label, shown, (action.tool + asked, result), asked + result if is_just_no else result)

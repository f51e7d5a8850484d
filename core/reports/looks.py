"""Gives steps and cards the look that their tools declare, and questions theirs."""

from collections import Counter
from collections.abc import Sequence

from core.events import (
    ActionEnded,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    Asked,
    Folded,
    JobEnded,
    QuestionClosed,
)
from core.ports.posts import Card, Note, Step
from core.text.cutting import clip
from core.text.wording import count
from core.tools.registry import traits_of

_MAX_HEADLINES = 10
_MAX_HEADLINE = 120


def step_for(action: ActionStarted, result: ActionEnded | None) -> Step:
    return Step(action, result, traits_of(action.tool).look)


def card_for(request: ApprovalRequested, decision: ApprovalDecided | None) -> Card:
    return Card(request, decision, traits_of(request.tool).look)


def note_for(asked: Asked, closing: QuestionClosed | None) -> Note:
    lines = [asked.text, *(f"{number}. {option}" for number, option in enumerate(asked.options, 1))]
    lines.append(_outcome_of(closing) if closing else _how_to_answer(asked))
    return Note("question", "\n".join(lines), () if closing else asked.notifies)


def note_for_folded(folded: Sequence[Folded]) -> Note:
    repeats = sum(alert.is_repeat for alert in folded)
    of_them = f", of which {count(repeats, 'repeat')}" if repeats else ""
    times = Counter(clip(alert.headline, _MAX_HEADLINE) for alert in folded)
    lines = [f"Folded into this thread: {count(len(folded), 'more alert')} for {folded[0].origin.title}{of_them}."]
    for headline, number in list(times.items())[:_MAX_HEADLINES]:
        lines.append(f"• {headline} (×{number})" if number > 1 else f"• {headline}")
    if len(times) > _MAX_HEADLINES:
        lines.append(f"and {count(len(times) - _MAX_HEADLINES, 'other')}, which `shellhand log` lists")
    return Note("info", "\n".join(lines))


def _how_to_answer(asked: Asked) -> str:
    how = "Mention me in your reply" if asked.needs_mention else "Reply here"
    return f"{how}, or pick a number." if asked.options else f"{how}."


def _outcome_of(closing: QuestionClosed) -> str:
    name = closing.by.name if closing.by else ""
    return {
        "picked": f"{name} picked: {closing.answer}",
        "replied": f"{name} has answered.",
        "overtaken": "Withdrawn, since another message came first.",
        "expired": "Nobody answered in time.",
        "withdrawn": "Withdrawn.",
    }[closing.outcome]


def step_for_job(job: JobEnded) -> Step:
    action = ActionStarted(at=job.at, call="", tool="", thought=f"Job {job.number} is over.", input=job.command)
    result = ActionEnded(at=job.at, action=job.seq, ok=job.ok, output=job.output, status=job.outcome)
    return Step(action, result)

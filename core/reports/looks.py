"""Gives steps and cards the look that their tools declare."""

from core.events import ActionEnded, ActionStarted, ApprovalDecided, ApprovalRequested
from core.ports.posts import Card, Step
from core.tools.registry import traits_of


def step_for(action: ActionStarted, result: ActionEnded | None) -> Step:
    return Step(action, result, traits_of(action.tool).look)


def card_for(request: ApprovalRequested, decision: ApprovalDecided | None) -> Card:
    return Card(request, decision, traits_of(request.tool).look)

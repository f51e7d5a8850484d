"""Chooses how much of a long history the model is no longer shown."""

from collections.abc import Sequence

from core.agent.context import build_turns, estimate_tokens, latest_cut
from core.events import ActionEnded, Event, HistoryShortened, Intervened, Reply
from core.ports.model import AssistantTurn, Turn

_WHOLE_STEPS = 5  # The first cut leaves this many of the latest steps as they are.


def is_too_long(turns: Sequence[Turn], max_tokens: int) -> bool:
    """What people have written is never cut. However much that is, the steps may keep half of the room."""
    steps = [turn for turn in turns if isinstance(turn, AssistantTurn)]
    return estimate_tokens(steps) > max_tokens // 2 and estimate_tokens(turns) > max_tokens


def cut_to_fit(events: Sequence[Event], max_tokens: int) -> HistoryShortened | None:
    """Cuts down to half the limit. Each cut changes the start of the request, and so misses the prompt cache."""
    cut = None
    shortened = events
    limit = max_tokens
    while is_too_long(build_turns(shortened), limit):
        deeper = next_cut(shortened)
        if not deeper or deeper.shrunk_before > len(events):  # The last step stays whole until the API refuses it.
            break
        cut = deeper
        shortened = [*events, cut]
        limit = max_tokens // 2
    return cut


def next_cut(events: Sequence[Event]) -> HistoryShortened | None:
    """Cuts old outputs first, then the older half of the steps, and so on. Returns None once all has been cut."""
    cut = latest_cut(events)
    steps = [event.seq for event in events if isinstance(event, Reply) and (event.calls or event.text)]
    shown = [seq for seq in steps if seq >= cut.before]
    whole = [seq for seq in shown if seq >= cut.shrunk_before]
    if len(whole) > _WHOLE_STEPS:
        return HistoryShortened(before=cut.before, shrunk_before=whole[-_WHOLE_STEPS])
    if len(shown) > 1:
        middle = shown[len(shown) // 2]
        return HistoryShortened(before=middle, shrunk_before=max(cut.shrunk_before, middle))
    end = len(events) + 1
    if any(isinstance(event, ActionEnded | Intervened) and event.seq >= cut.shrunk_before for event in events):
        return HistoryShortened(before=cut.before, shrunk_before=end)
    if shown:
        return HistoryShortened(before=end, shrunk_before=end)
    return None

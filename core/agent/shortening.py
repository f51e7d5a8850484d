"""Chooses how much of a long history the model is no longer shown."""

from collections.abc import Sequence

from core.agent.context import History, latest_cut
from core.events import ActionEnded, Event, HistoryShortened, Intervened, Message, Reply, TaskStarted

_WHOLE_STEPS = 5  # The first cut leaves this many of the latest steps as they are.


def is_too_long(history: History, max_tokens: int) -> bool:
    """Says whether steps should be cut. However much people have written, the steps may keep half of the room."""
    return history.step_tokens > max_tokens // 2 and history.tokens > max_tokens


def cut_to_fit(events: Sequence[Event], max_tokens: int) -> HistoryShortened | None:
    """Cuts down to half the limit. Each cut changes the start of the request, and so misses the prompt cache."""
    cut = None
    shortened = events
    limit = max_tokens
    while is_too_long(History(shortened), limit):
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
        return copy_of(cut, shrunk_before=whole[-_WHOLE_STEPS])
    if len(shown) > 1:
        middle = shown[len(shown) // 2]
        return copy_of(cut, before=middle, shrunk_before=max(cut.shrunk_before, middle))
    end = len(events) + 1
    if any(isinstance(event, ActionEnded | Intervened) and event.seq >= cut.shrunk_before for event in events):
        return copy_of(cut, shrunk_before=end)
    if shown:
        return copy_of(cut, before=end, shrunk_before=end)
    return None


def forget_older_tasks(events: Sequence[Event]) -> HistoryShortened | None:
    """Leaves out the older half of the tasks that are still shown. Returns None if only the latest is."""
    cut = latest_cut(events)
    refs = {event.question for event in events if isinstance(event, TaskStarted)}
    questions = [event.seq for event in events if isinstance(event, Message) and event.ref in refs]
    shown = [seq for seq in questions if seq >= cut.forgotten_before]
    if len(shown) < 2:
        return None
    return copy_of(cut, forgotten_before=shown[len(shown) // 2])


def copy_of(cut: HistoryShortened, **changes: int) -> HistoryShortened:
    """Returns a new event, which has no place in the log yet."""
    kept = cut.model_dump(include={"before", "shrunk_before", "forgotten_before"})
    return HistoryShortened.model_validate(kept | changes)

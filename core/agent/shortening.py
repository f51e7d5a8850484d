"""Chooses how much of a long history the model is no longer shown."""

from collections.abc import Sequence

from core.agent.context import History, latest_cut
from core.agent.tokens import estimate_tokens, tokens_of
from core.events import ActionEnded, Event, HistoryShortened, Intervened, Message, Reply, TaskStarted
from core.ports.model import AssistantTurn

_WHOLE_STEPS = 5  # The first cut leaves this many of the latest steps as they are.
_MAX_PICTURES = 20  # With more, Anthropic's API takes only small ones, and a request may pass its 32 MB.


def is_too_long(history: History, max_tokens: int) -> bool:
    """Says whether steps should be cut. However much people have written, the steps may keep half of the room."""
    return history.step_tokens > max_tokens // 2 and history.tokens > max_tokens


def has_too_many_pictures(history: History) -> bool:
    return sum(len(visual.pictures) for visual in history.visuals.values()) > _MAX_PICTURES


def drop_old_pictures(history: History, seen_through: int, max_tokens: int) -> HistoryShortened | None:
    """Keeps the newest picture, and as many of those that the model has not seen yet as fit in half of the room."""
    tokens = 0
    pictures = 0
    for age, (seq, visual) in enumerate(reversed(history.visuals.items())):
        tokens += tokens_of(visual)
        pictures += len(visual.pictures)
        if age and (seq <= seen_through or tokens > max_tokens // 2 or pictures > _MAX_PICTURES):
            return copy_of(history.cut, pictures_before=seq + 1)
    return None


def first_step_to_keep(history: History, max_tokens: int) -> AssistantTurn | None:
    """A summary stands in for the steps before it. Returns None if those are too few to be worth a model's call."""
    steps = [turn for turn in history.turns if isinstance(turn, AssistantTurn)]
    kept = steps[-_WHOLE_STEPS:]
    while len(kept) > 1 and estimate_tokens(kept) > max_tokens // 4:
        kept.pop(0)
    saving = history.step_tokens - estimate_tokens(kept)
    return kept[0] if saving > max_tokens // 5 else None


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
    kept = cut.model_dump(include={"before", "shrunk_before", "forgotten_before", "pictures_before"})
    return HistoryShortened.model_validate(kept | changes)

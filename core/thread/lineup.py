"""Says in which order a task tries its channel's models. This is a pure function of the thread's state."""

from core.ports.model import ENVIRONMENT_MODEL
from core.settings.channel_settings import ChannelSettings
from core.thread.state import ThreadState
from core.thread.task import Task

_BLANK_REPLIES_BEFORE_A_SPARE = 2


def lineup(state: ThreadState, settings: ChannelSettings) -> list[str]:
    """The thread's own choice leads the channel's order. A task that has moved on starts from where it is."""
    labels = sorted(settings.model, key=lambda label: label != state.chosen_model) or [ENVIRONMENT_MODEL]
    if state.task and state.task.spare_model in labels:
        start = labels.index(state.task.spare_model)
        return labels[start:] + labels[:start]
    return labels


def reason_to_move_on(task: Task) -> str | None:
    """A model may also fail with no error, by what it replies."""
    reply = task.last_reply
    if reply and reply.is_filtered:
        return "It refused to answer."
    if reply and not reply.text.strip() and task.blank_replies_in_a_row >= _BLANK_REPLIES_BEFORE_A_SPARE:
        return "Its replies were empty or cut off."
    return None

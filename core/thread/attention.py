"""Says whom the bot may notify. People stop heeding a bot that calls them for nothing."""

from core.events import Ending, Stopped
from core.settings.channel_settings import ChannelSettings
from core.thread.task import Task
from core.values import Person

_LONG_TASK_SECONDS = 30  # By then, whoever asked has turned to something else.


def called_to_ending(task: Task, ending: Ending) -> tuple[str, ...]:
    """Nobody waits for a run of standing work, whereas whoever asked for a later run does."""
    question = task.question
    if question.origin or isinstance(ending, Stopped):
        return ()
    is_long = (ending.at - question.at).total_seconds() >= _LONG_TASK_SECONDS
    return (question.author.id,) if is_long or question.later_runs else ()


def called_to_question(task: Task, settings: ChannelSettings) -> tuple[str, ...]:
    asker = task.question.asker
    return (asker.id,) if asker else settings.who_approves or ()


def called_to_card(asker: Person | None, is_present: bool, settings: ChannelSettings) -> tuple[str, ...]:
    """Where anyone may approve, the card is for whoever asked. The sender of a manual command is there already."""
    if settings.who_approves is None:
        return (asker.id,) if asker and settings.self_approval and not is_present else ()
    excluded = asker.id if asker and not settings.self_approval else None
    return tuple(each for each in settings.who_approves if each != excluded)

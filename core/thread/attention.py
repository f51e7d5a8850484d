"""Says whom the bot may notify. People stop heeding a bot that calls them for nothing."""

from core.events import Ending, Stopped
from core.settings.channel_settings import ChannelSettings
from core.thread.task import Task

_LONG_TASK_SECONDS = 30  # By then, whoever asked has turned to something else.


def called_to_ending(task: Task, ending: Ending) -> tuple[str, ...]:
    is_long = (ending.at - task.question.at).total_seconds() >= _LONG_TASK_SECONDS
    return (task.question.author.id,) if is_long and not isinstance(ending, Stopped) else ()


def called_to_card(task: Task, settings: ChannelSettings) -> tuple[str, ...]:
    """Where anyone may approve, the card is for whoever asked. The sender of a manual command is there already."""
    asker = task.question.author.id
    if settings.who_approves is None:
        return (asker,) if settings.self_approval and not task.question.call else ()
    return tuple(each for each in settings.who_approves if settings.self_approval or each != asker)

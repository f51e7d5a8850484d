"""The `[schedules.NAME]` and `[triggers.NAME]` tables of the settings file."""

import re
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from core.settings.channel_settings import MAY_BE_ONE, list_of
from core.settings.cron import parse_cron, parse_timezone
from core.settings.named_table import NamedTable, names_a_variable

_NEEDS_CHANNEL = 'the channel that it posts in, as in channel = "slack:C0123ABCD"'
_BOT_IDS = {"slack": re.compile("[ABUW][A-Z0-9]+"), "discord": re.compile("[0-9]+")}


def _check_channel(key: str) -> str:
    if not re.fullmatch("slack:[A-Z0-9]+|discord:[0-9]+", key):
        raise ValueError('should be the key of one channel on Slack or Discord, such as "slack:C0123ABCD"')
    return key


ChatChannel = Annotated[str, AfterValidator(_check_channel)]
TaskText = Annotated[str, Field(max_length=10_000)]
Texts = Annotated[
    tuple[str, ...],
    list_of('texts, or one text such as "FIRING"', bool),
    MAY_BE_ONE,
]


class ScheduleTable(NamedTable):
    noun = "schedule"
    example_label = "disks"
    needs: ClassVar = {
        "channel": _NEEDS_CHANNEL,
        "cron": 'its times, as in cron = "0 9 * * MON-FRI"',
        "task": 'what to do, as in task = "Report any disk that is over 80% full."',
    }

    channel: ChatChannel
    cron: Annotated[str, AfterValidator(parse_cron)]
    timezone: Annotated[str, AfterValidator(parse_timezone)] = "UTC"
    task: TaskText


class TriggerTable(NamedTable):
    noun = "trigger"
    example_label = "alerts"
    needs: ClassVar = {"channel": _NEEDS_CHANNEL, "task": 'what to do, as in task = "Find the cause. Change nothing."'}

    channel: ChatChannel
    bot: Annotated[str, BeforeValidator(str)] | None = None
    secret_env: Annotated[str, names_a_variable("the webhook's secret", "ALERTS_SECRET")] | None = None
    match: Texts = ()
    task: TaskText

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if bool(self.bot) == bool(self.secret_env):
            raise ValueError("needs either bot, for a bot's posts, or secret_env, for a webhook")
        if self.bot and not _BOT_IDS[self.channel.partition(":")[0]].fullmatch(self.bot):
            raise ValueError('needs the id of the bot and not its name, such as "B0123ABCD" on Slack')
        return self

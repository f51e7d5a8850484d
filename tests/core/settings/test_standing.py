import re
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from core.errors import SettingsError
from core.settings.channels import Audience, Channels
from core.settings.cron import Rule, parse_cron
from core.store.slots import Slot
from core.thread.slots import slots_to_admit

SCHEDULE = '[schedules.a]\nchannel = "slack:C1"\ncron = "0 9 * * *"\ntask = "Look."\n'
TRIGGER = '[triggers.a]\nchannel = "slack:C1"\ntask = "Look."\n'


def runs(cron, start, count):
    return [f"{due:%d %H:%M}" for due in islice(Rule(cron, "Europe/Berlin").runs_after(start), count)]


def test_a_time_that_summer_time_skips_or_repeats_runs_once():
    assert runs("30 2 * * *", datetime(2027, 3, 27, 12, tzinfo=UTC), 2) == ["28 01:00", "29 00:30"]
    assert runs("30 2 * * *", datetime(2027, 10, 30, 12, tzinfo=UTC), 2) == ["31 00:30", "01 01:30"]


@pytest.mark.parametrize("minutes_late", range(0, 120, 7))
def test_nor_does_a_late_run_in_that_night_bring_a_second(minutes_late):
    started_at = datetime(2027, 10, 31, 0, 30, tzinfo=UTC) + timedelta(minutes=minutes_late)
    assert runs("30 2 * * *", started_at, 1) == ["01 01:30"]


def test_the_usual_spellings_of_cron_are_taken():
    assert [parse_cron(text) for text in ("@Daily", "0  9 * * sat-sun")] == ["0 0 * * *", "0 9 * * sat-7"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SCHEDULE.replace("0 9 * * *", "0 0 30 2 *"), "line 3: [schedules.a] cron should be minute, hour"),
        (SCHEDULE + 'timezone = "Berlin"', "timezone should be a name from the tz database"),
        (SCHEDULE.replace("slack:C1", "#ops"), "channel should be the key of one channel on Slack or Discord"),
        (SCHEDULE.replace("slack:C1", "console:main"), "on Slack or Discord"),
        (SCHEDULE.replace('"Look."', '" "'), "[schedules.a] needs what to do"),
        (SCHEDULE.replace("schedules", "schedule"), "Did you mean [schedules.NAME]?"),
        (TRIGGER, "needs either bot, for a bot's posts, or secret_env"),
        (TRIGGER + 'bot = "Grafana"', "needs the id of the bot and not its name"),
        (TRIGGER + 'bot = "alertmanager"', "needs the id of the bot and not its name"),
        (TRIGGER + 'secret = "abc"', "Did you mean secret_env?"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        Channels.parse(text)


def test_a_private_channel_with_standing_work_is_one_that_the_file_names():
    channels = Channels.parse(SCHEDULE)
    channels.audiences = dict.fromkeys(["slack:C1", "slack:C2"], Audience(is_private=True))
    assert (channels["slack:C1"].is_plain, channels["slack:C2"].is_plain) == (False, True)


@pytest.mark.parametrize(
    ("line", "limit", "total", "admitted"),
    [("SSSP", 3, 9, "SSP"), ("SSSP", 9, 3, "SSP"), ("PPS", 3, 9, "PP"), ("SSPP", 1, 9, "SP"), ("PS", 1, 9, "P")],
)
def test_standing_work_never_takes_the_last_slot(line, limit, total, admitted):
    slots = [Slot(kind, "slack:C1", limit, is_running=False, is_standing=kind == "S") for kind in line]
    assert "".join(slot.thread_id for slot in slots_to_admit(slots, total)) == admitted

"""A cron rule in a time zone: when it is next due, and what it says in words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import islice, pairwise
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RUNS_TO_COMPARE = 300  # Any two runs that are under an hour apart show among this many.


@dataclass(frozen=True)
class Rule:
    cron: str
    timezone: str

    def runs_after(self, moment: datetime) -> Iterator[datetime]:
        """The times are in UTC, since Python takes the two 02:30s of the night that clocks go back for equal."""
        for due in CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone))):
            if due.astimezone(UTC) > moment:
                yield due.astimezone(UTC)

    def next_after(self, moment: datetime) -> datetime:
        return next(self.runs_after(moment))

    def shortest_gap_seconds(self, moment: datetime) -> float:
        runs = islice(self.runs_after(moment), _RUNS_TO_COMPARE)
        return min((later - earlier).total_seconds() for earlier, later in pairwise(runs))

    def local(self, moment: datetime) -> str:
        return f"{moment.astimezone(ZoneInfo(self.timezone)):%a %Y-%m-%d %H:%M}"

    @property
    def in_words(self) -> str:
        return f"{CronSim(self.cron, datetime.now(UTC)).explain()}, {self.timezone} time"


def parse_cron(text: str) -> str:
    """Returns the rule as cronsim takes it. Raises `ValueError`."""
    cron = " ".join(_SHORTHANDS.get(text.strip().lower(), text).split())
    cron = re.sub("(?i)-SUN", "-7", cron)  # Sunday is 0 too, where a range could not end.
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it is never due"
        raise ValueError(f'should be minute, hour, day, month and weekday, as in "0 9 * * MON-FRI" ({cause})') from None
    return cron


def parse_timezone(text: str) -> str:
    """Returns the zone's name as the tz database spells it. Raises `ValueError`."""
    if name := _zones().get(text.strip().lower().replace(" ", "_")):
        return name
    raise ValueError('should be a name from the tz database, such as "Europe/Berlin" or "UTC"')


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}

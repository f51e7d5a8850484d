"""What is wrong with the database just now. `/healthz` reads it, and the log tells of each problem once."""

import asyncio
import math
import time
from dataclasses import dataclass

import structlog

from core.errors import DamagedStoreError, StoreError

logger = structlog.get_logger()

_LOG_SECONDS = 0.5
# Work that has failed is tried again within these times, so a failure that does not recur by then is over.
_OUTAGE_SECONDS = 2.5
_DAMAGE_SECONDS = 90
_STUCK_SECONDS = 5
_STUCK = f"The database has not answered for {_STUCK_SECONDS} seconds. Another program may hold a lock on it."


@dataclass(frozen=True)
class _Problem:
    text: str
    until: float


class Condition:
    def __init__(self) -> None:
        self.busy_since = math.inf  # The running transaction began then, by the monotonic clock.
        self._problems: dict[str, _Problem] = {}

    @property
    def problems(self) -> set[str]:
        now = time.monotonic()
        problems = {problem.text for problem in self._problems.values() if problem.until > now}
        if now - self.busy_since > _STUCK_SECONDS:
            problems.add(_STUCK)
        return problems

    def report(self, subject: str, text: str, seconds: float = math.inf) -> None:
        """The problem holds for that long, or until its subject is cleared or reported anew."""
        self._problems[subject] = _Problem(text, time.monotonic() + seconds)

    def clear(self, subject: str) -> None:
        self._problems.pop(subject, None)

    def note_failure(self, error: StoreError) -> None:
        if isinstance(error, DamagedStoreError):
            self.report("damage", str(error), _DAMAGE_SECONDS)
        else:
            self.report("outage", str(error), _OUTAGE_SECONDS)

    def note_write(self) -> None:
        """Only a write ends an outage early, since a full disk can still be read."""
        self.clear("outage")

    async def keep_logging(self) -> None:
        logged: set[str] = set()
        while True:
            await asyncio.sleep(_LOG_SECONDS)
            problems = self.problems
            for problem in problems - logged:
                logger.error("database failing", cause=problem)
            if logged and not problems:
                logger.info("database works again")
            logged = logged | problems if problems else set()

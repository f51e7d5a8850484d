"""A channel's set-up script, as the bot sees it. The sandbox itself sees that it runs only once."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from core.errors import SetupError
from core.ports.sandbox import StopReport
from core.settings.user_files import read_team_file
from core.text.cutting import excerpt
from core.text.escapes import plain_text
from sandboxes.client.incidents import Incidents

_MOST_SECONDS = 1800


class Setup:
    def __init__(self, call: Callable[..., Awaitable[dict[str, Any]]], incidents: Incidents) -> None:
        self._call, self._incidents = call, incidents
        self._done_in: str | None = None
        self._waiting, self._may_be_running = 0, False

    async def ensure(self, script: Path, life: str) -> None:
        if life == self._done_in:
            return
        text = read_team_file(script)
        self._waiting, self._may_be_running = self._waiting + 1, True
        try:
            with self._incidents.during_a_step() as incidents:
                result = await self._call("set_up", _MOST_SECONDS, script=text, timeout=_MOST_SECONDS)
        finally:
            self._waiting -= 1
        self._may_be_running = False
        if result.get("status") != 0:
            ending = f"exit {result['status']}" if "status" in result else result["ending"].replace("_", " ")
            output = excerpt(
                plain_text((result.get("cut") or {}).get("tail") or result.get("head", "")), lines=8, size=800
            )
            raise SetupError(
                f"The set-up script failed ({'; '.join([ending, *incidents])}). It runs again on the next use, and "
                f"!reset lets it start afresh.\n{output}"
            )
        self._done_in = life
        for incident in incidents:
            self._incidents.add(incident)

    async def stop(self) -> StopReport:
        if self._waiting or not self._may_be_running:
            return StopReport()
        return StopReport(**await self._call("stop_set_up", 0))

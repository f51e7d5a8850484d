"""Asks for a channel's set-up script to be run, and reports a failure. The host sees that it runs only once."""

from pathlib import Path

from core.errors import SetupError
from core.ports.sandbox import StopReport
from core.settings.user_files import read_team_file
from core.text.cutting import excerpt
from core.text.escapes import plain_text
from sandboxes.client import conversions
from sandboxes.client.connection import Connection
from sandboxes.client.incidents import Incidents
from sandboxes.remote import messages, operations

_TIMEOUT_SECONDS = 1800


class Setup:
    def __init__(self, connection: Connection, incidents: Incidents) -> None:
        self._connection = connection
        self._incidents = incidents
        self._done_for_boot_id: str | None = None
        self._waiters = 0
        self._may_be_running = False

    def is_done_for(self, boot_id: str) -> bool:
        return boot_id == self._done_for_boot_id

    async def ensure(self, script: Path, boot_id: str) -> None:
        """Returns once the script has succeeded, now or earlier."""
        if self.is_done_for(boot_id):
            return
        request = messages.SetupRequest(read_team_file(script), _TIMEOUT_SECONDS)
        self._waiters += 1
        self._may_be_running = True
        try:
            with self._incidents.collect() as incidents:
                result = await self._connection.call(operations.RUN_SETUP, request, seconds=_TIMEOUT_SECONDS)
        finally:
            self._waiters -= 1
        self._may_be_running = False
        if result.status != 0:
            raise SetupError(_describe_failure(result, incidents))
        self._done_for_boot_id = boot_id
        for incident in incidents:  # Nobody is shown a successful set-up, so the next step reports these.
            self._incidents.add(incident)

    async def stop(self) -> StopReport:
        """Ends the script, unless a task is still waiting for it."""
        if self._waiters or not self._may_be_running:
            return StopReport()
        return conversions.to_stop_report(await self._connection.call(operations.STOP_SETUP, None))


def _describe_failure(result: messages.CommandResult, incidents: list[str]) -> str:
    ending = result.ending.replace("_", " ") if result.status is None else f"exit {result.status}"
    last_output = result.cut.tail if result.cut and result.cut.tail else result.head
    output = excerpt(plain_text(last_output), lines=8, size=800)
    return (
        f"The set-up script failed ({'; '.join([ending, *incidents])}). It runs again on the next use, and "
        f"!reset lets it start afresh.\n{output}"
    )

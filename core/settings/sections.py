"""The sections of the settings file that hold named tables."""

from dataclasses import dataclass, field
from functools import cached_property

from core.settings.credential_table import CredentialTable
from core.settings.mcp_table import McpTable
from core.settings.model_table import ModelTable
from core.settings.named_table import NamedTable
from core.settings.standing_tables import ScheduleTable, TriggerTable

SHAPES: dict[str, type[NamedTable]] = {
    "models": ModelTable,
    "credentials": CredentialTable,
    "mcp": McpTable,
    "schedules": ScheduleTable,
    "triggers": TriggerTable,
}
# Each of these settings of a channel lists tables of a section.
SECTION_NAMED_BY = {"model": "models", "credentials": "credentials", "mcp": "mcp"}


@dataclass(frozen=True)
class NamedTables:
    models: dict[str, ModelTable] = field(default_factory=dict)
    credentials: dict[str, CredentialTable] = field(default_factory=dict)
    mcp: dict[str, McpTable] = field(default_factory=dict)
    schedules: dict[str, ScheduleTable] = field(default_factory=dict)
    triggers: dict[str, TriggerTable] = field(default_factory=dict)

    @cached_property
    def channels(self) -> set[str]:
        """The channels that have standing work."""
        return {table.channel for table in self.schedules.values()} | {each.channel for each in self.triggers.values()}

    @property
    def webhook_variables(self) -> set[str]:
        return {table.secret_env for table in self.triggers.values() if table.secret_env}

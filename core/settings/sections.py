"""The sections of the settings file that hold named tables."""

from dataclasses import dataclass, field

from core.settings.credential_table import CredentialTable
from core.settings.model_table import ModelTable
from core.settings.named_table import NamedTable

SHAPES: dict[str, type[NamedTable]] = {"models": ModelTable, "credentials": CredentialTable}
# Each of these settings of a channel lists tables of a section.
SECTION_NAMED_BY = {"model": "models", "credentials": "credentials"}


@dataclass(frozen=True)
class NamedTables:
    models: dict[str, ModelTable] = field(default_factory=dict)
    credentials: dict[str, CredentialTable] = field(default_factory=dict)

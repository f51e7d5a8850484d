"""What the tables with a name of their own share, such as `[models.main]`."""

import re
from typing import ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict

from core.settings.channel_settings import VARIABLE_NAME

LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


class NamedTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    noun: ClassVar[str]
    example_label: ClassVar[str]
    needs: ClassVar[dict[str, str]]  # For each required key, this says what it is for.


def names_a_variable(holding: str, example: str) -> AfterValidator:
    def check(name: str) -> str:
        if not VARIABLE_NAME.fullmatch(name):
            raise ValueError(f'should be the name of the variable that holds {holding}, such as "{example}"')
        return name

    return AfterValidator(check)


def shown_name(variable: str, key: str) -> str:
    """What is not in capitals may be the secret itself, pasted in the wrong place."""
    return variable if variable.isupper() else f"the variable that {key} names"

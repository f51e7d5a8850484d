"""A command that has outlived its step."""

from typing import Literal

from core.events.base import BaseEvent
from core.text.masking.content import CommandText, Text


class JobEnded(BaseEvent):
    """A job has ended while no step was waiting for it."""

    type: Literal["job_ended"] = "job_ended"
    number: int
    command: CommandText
    ok: bool
    outcome: Text  # An example is "ended with exit 0".
    output: Text = ""
    is_told: bool = False  # The thread is told too, and not only the model. A stop says so in its own words.

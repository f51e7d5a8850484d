"""Reads the value of `--since`."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from core.errors import SettingsError

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_since(text: str | None) -> datetime | None:
    """A date with no zone is in this machine's, as the times that `log` prints are."""
    if text is None:
        return None
    with suppress(ValueError, OverflowError):
        if span := re.fullmatch(r"(\d+(?:\.\d+)?) ?([mhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[span[2]]: float(span[1])})
        return datetime.fromisoformat(text.strip()).astimezone()
    raise SettingsError(f"--since takes a span such as 30m, 2h, 3d or 1w, or a date such as 2026-01-31, not {text!r}.")

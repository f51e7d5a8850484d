"""Sets up the log, on stderr. Every line passes the masker."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor

from core.text.masking.masker import Masker


def configure_logs(masker: Masker) -> None:
    renderer = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(),
        exception_formatter=structlog.dev.plain_traceback,  # Rich's would show local variables, tokens too.
    )
    timestamp = structlog.processors.TimeStamper("iso")
    _configure(masker, logging.INFO, [structlog.processors.add_log_level, timestamp, renderer])


def configure_console_logs(masker: Masker) -> None:
    """A person at a terminal gets only warnings and errors, as sentences."""
    _configure(masker, logging.WARNING, [structlog.processors.format_exc_info, _sentence])


def _configure(masker: Masker, level: int, processors: list[Processor]) -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            *processors,
            lambda _logger, _level, line: masker.hide(str(line)),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )

    class MaskingFormatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return masker.hide(super().format(record))

    libraries = logging.StreamHandler()
    libraries.setFormatter(MaskingFormatter("%(asctime)s [%(levelname)s] %(name)s: %(message)s"))
    for library in ("procrastinate", "psycopg"):  # They tell of each try in an outage, which is logged once anyway.
        logging.getLogger(library).setLevel(logging.CRITICAL)
    logging.basicConfig(level=logging.ERROR, handlers=[libraries])


def _sentence(_logger: object, _level: str, entry: EventDict) -> str:
    details = [str(entry[name]) for name in ("cause", "host", "exception") if entry.get(name)]
    return ": ".join([entry["event"].capitalize(), *details])

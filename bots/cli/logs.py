"""Log lines, on stderr."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor


def configure_logs() -> None:
    renderer = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(),
        exception_formatter=structlog.dev.plain_traceback,  # Rich's would show local variables, tokens too.
    )
    _configure(logging.INFO, [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), renderer])


def configure_console_logs() -> None:
    """Only what a person at a terminal needs, as sentences."""
    _configure(logging.WARNING, [structlog.processors.format_exc_info, _sentence])


def _configure(level: int, processors: list[Processor]) -> None:
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s [%(levelname)s] %(name)s: %(message)s")


def _sentence(_logger: object, _level: str, entry: EventDict) -> str:
    details = [str(entry[name]) for name in ("cause", "host", "exception") if entry.get(name)]
    return ": ".join([entry["event"].capitalize(), *details])

"""What `/metrics` counts. Each process counts the work that it does itself."""

from collections.abc import Sequence
from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from core.events import ActionEnded, ActionStarted, ApprovalDecided, Ending, Event, ModelCall, ModelSwitched, Stopped

REGISTRY = CollectorRegistry()
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)

_TASKS = Counter("shellhand_tasks", "Tasks ended.", ["outcome"], registry=REGISTRY)
_TOKENS = Counter("shellhand_tokens", "Tokens. The cached are part of the input.", ["kind"], registry=REGISTRY)
_SWITCHES = Counter("shellhand_model_switches", "Tasks that left a failing model.", ["model"], registry=REGISTRY)
_APPROVALS = Counter("shellhand_approvals", "Cards decided.", ["outcome"], registry=REGISTRY)
_STEPS = Histogram("shellhand_step_seconds", "An action's time.", ["tool"], buckets=_SECONDS, registry=REGISTRY)
_STOPS = Histogram("shellhand_stop_seconds", "From a stop to its check.", buckets=_SECONDS, registry=REGISTRY)

# These are read from the database, so they are the same in every process.
RUNNING = Gauge("shellhand_tasks_running", "With those that wait for an approval.", registry=REGISTRY)
WAITING = Gauge("shellhand_tasks_waiting", "For room under a limit.", registry=REGISTRY)
BACKLOG = Gauge("shellhand_outbox_backlog", "Events not yet posted to chat.", registry=REGISTRY)


def observe(event: Event, log: Sequence[Event]) -> None:
    """Counts an event that this process has appended to the log."""
    match event:
        case ModelSwitched():
            _SWITCHES.labels(event.failed).inc()
        case ModelCall():
            for kind in ("input", "output", "cached"):
                _TOKENS.labels(kind).inc(getattr(event.usage, f"{kind}_tokens"))
        case ActionEnded():
            action = log[event.action - 1]
            if isinstance(action, ActionStarted):
                _STEPS.labels(action.tool).observe(_seconds(action.at, event.at))
        case ApprovalDecided():
            _APPROVALS.labels(event.outcome).inc()
        case Ending() if event.question:
            _TASKS.labels(event.type).inc()
            if isinstance(event, Stopped):
                request = log[event.through - 1]
                _STOPS.observe(_seconds(request.at, event.at))


def _seconds(start: datetime, end: datetime) -> float:
    return max((end - start).total_seconds(), 0)  # Two machines' clocks may differ.

"""Puts back the types and ids that masking overwrote, where one of them held the value of a passed variable."""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

_MASK = "[secret]"
# Only these types were masked, and each but the notice has a field of its own.
_TYPE_BY_FIELD = {"action": "action_ended", "tool": "intervened", "so_far": "failed", "survivors": "stopped"}

_events = sa.table("events", sa.column("thread_id"), sa.column("seq"), sa.column("type"), sa.column("data", sa.JSON))


def upgrade() -> None:
    db = op.get_bind()
    may_be_damaged = sa.select(_events.c.thread_id).where(sa.cast(_events.c.data, sa.Text).contains(_MASK))
    for thread in db.scalars(may_be_damaged.distinct()).all():
        log = db.scalars(sa.select(_events.c.data).filter_by(thread_id=thread).order_by(_events.c.seq)).all()
        for index, event in enumerate(log):
            mended = event | _mended_fields(event, log, index)
            if mended != event:
                row = _events.update().filter_by(thread_id=thread, seq=event["seq"])
                db.execute(row.values(type=mended["type"], data=mended))


def _mended_fields(event: dict[str, Any], log: Any, index: int) -> dict[str, str]:
    fields = {}
    if _MASK in event["type"]:
        fields["type"] = next((kind for field, kind in _TYPE_BY_FIELD.items() if field in event), "notice")
    if "by" in event and _MASK in event.get("tool", ""):
        fields["tool"] = _tool_of(event)
    if "through" in event and _MASK in (event["question"] or ""):
        fields["question"] = _question_of(event, log[:index])
    return fields


def _tool_of(intervention: dict[str, Any]) -> str:
    if not intervention["input"]:
        return "attach"
    return "reset" if intervention["input"] in ("!reset", f"!{_MASK}") else "keys"


def _question_of(ending: dict[str, Any], earlier: list[dict[str, Any]]) -> str:
    """Returns the latest task's question. A task that was stopped before it began has only a message to go by."""
    shape = re.compile(".+".join(map(re.escape, ending["question"].split(_MASK))))
    started = [event["question"] for event in earlier if event["type"] == "task_started"]
    messages = [event["ref"] for event in reversed(earlier) if event["type"] == "message"]
    candidates = messages if "before the task had begun" in ending["text"] else started[-1:]
    return str(next(filter(shape.fullmatch, candidates), ending["question"]))

"""Counts spending by task and person, starting from the events that are still there."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "9"
down_revision = "8"

Row = dict[str, Any]

_UNKNOWN = {"person": "unknown", "name": "someone", "task": 0}
_EVENTS = """
SELECT thread_id, channel, seq, type, {data} FROM events JOIN threads ON threads.id = thread_id
WHERE type IN ('message', 'task_started', 'reply', 'summarised') ORDER BY thread_id, seq
"""
_SPENDING = "SELECT channel, day, model, input_tokens + output_tokens, dollars FROM spending"


def upgrade() -> None:
    ledger = op.create_table(
        "ledger",
        sa.Column("thread_id", sa.Text, primary_key=True),
        sa.Column("task", sa.Integer, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("hour", sa.BigInteger, primary_key=True),
        sa.Column("last_at", sa.BigInteger, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("dollars", sa.Float, nullable=False),
    )
    op.create_index("ledger_by_person", "ledger", ["person", "hour"])
    rows: dict[tuple[object, ...], Row] = {}
    for call in _model_calls(op.get_bind()):
        key = (call["thread_id"], call["task"], call["model"], call["hour"])
        earlier = rows.get(key, {"tokens": 0, "dollars": 0})
        rows[key] = call | {amount: earlier[amount] + call[amount] for amount in ("tokens", "dollars")}
    known = list(rows.values())
    op.bulk_insert(ledger, [*known, *_of_deleted_threads(op.get_bind(), known)])


def _model_calls(db: sa.Connection) -> Iterator[Row]:
    # The driver would fail the whole query for one damaged event.
    data = "CAST(data AS BLOB)" if db.dialect.name == "sqlite" else "CAST(data AS TEXT)"
    current = None
    for thread_id, channel, seq, kind, stored in db.execute(sa.text(_EVENTS.format(data=data))):
        if thread_id != current:
            current, authors, task = thread_id, {}, _UNKNOWN
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            event = json.loads(stored)
            if kind == "message":
                authors[event["ref"]] = {"person": event["author"]["id"], "name": event["author"]["name"]}
            elif kind == "task_started":
                task = _UNKNOWN | authors.get(event["question"], {}) | {"task": seq}
            else:
                usage = event["usage"]
                amounts = {"tokens": usage["input_tokens"] + usage["output_tokens"], "dollars": usage.get("dollars", 0)}
                place = {"thread_id": thread_id, "channel": channel, "model": event.get("model", "")}
                yield task | place | amounts | _times(datetime.fromisoformat(event["at"]))


def _of_deleted_threads(db: sa.Connection, known: list[Row]) -> Iterator[Row]:
    """What is left of these is only a sum for each channel, day and model."""
    counted = defaultdict(list)
    for row in known:
        counted[row["channel"], row["hour"] // 24, row["model"]].append(row)
    for channel, day, model, tokens, dollars in db.execute(sa.text(_SPENDING)).all():
        times = _times(datetime.fromisoformat(day).replace(tzinfo=UTC))
        rows = counted[channel, times["hour"] // 24, model]
        rest = {
            "tokens": tokens - sum(row["tokens"] for row in rows),
            "dollars": max(dollars - sum(row["dollars"] for row in rows), 0),
        }
        if rest["tokens"] > 0:
            yield _UNKNOWN | {"thread_id": channel, "channel": channel, "model": model} | rest | times


def _times(moment: datetime) -> Row:
    seconds = int(moment.timestamp())
    return {"last_at": seconds, "hour": seconds // 3600}

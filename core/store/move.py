"""Copying a SQLite database into an empty PostgreSQL one, all of it or nothing."""

import sqlalchemy as sa

from core.errors import SettingsError
from core.store.engines import name_of
from core.store.tables import facts, metadata, notes, threads, turns

_ROWS_AT_ONCE = 500


def copy_all(target: sa.Connection, source: sa.Connection) -> dict[str, int]:
    """Both have the latest schema. Returns the number of rows in each table."""
    target.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    target.exec_driver_sql("LOCK TABLE threads")
    if target.scalar(sa.select(sa.func.count()).select_from(threads)):
        raise SettingsError(f"The database {name_of(target.engine.url)} has threads already. Name an empty one.")
    target.execute(facts.delete())
    counts = {}
    for table in metadata.sorted_tables:
        for rows in source.execute(sa.select(table)).mappings().partitions(_ROWS_AT_ONCE):
            target.execute(table.insert(), [dict(row) for row in rows])
        counts[table.name] = target.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
    for table in (notes, turns):
        sequence = sa.func.pg_get_serial_sequence(table.name, "id")
        target.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
    return counts

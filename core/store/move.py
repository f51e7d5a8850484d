"""Copies a SQLite database into an empty PostgreSQL one, all of it or nothing."""

import sqlalchemy as sa

from core.errors import SettingsError
from core.store.engines import name_of
from core.store.tables import blobs, credential_uses, facts, metadata, notes, task_slots, threads
from core.store.transaction import Transaction

_BATCH_SIZE = 500
_BLOB_BATCH_SIZE = 10


def copy_all(db: Transaction, source: sa.Connection) -> dict[str, int]:
    """Returns the number of rows in each table. Both databases must have the latest schema."""
    target = db.connection
    target.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    target.exec_driver_sql("LOCK TABLE threads")
    if target.scalar(sa.select(sa.func.count()).select_from(threads)):
        raise SettingsError(f"The database {name_of(target.engine.url)} has threads already. Name an empty one.")
    target.execute(facts.delete())
    counts = {}
    for table in metadata.sorted_tables:
        batch_size = _BLOB_BATCH_SIZE if table is blobs else _BATCH_SIZE
        for rows in source.execute(sa.select(table)).mappings().partitions(batch_size):
            target.execute(table.insert(), [dict(row) for row in rows])
        counts[table.name] = target.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
    # The copied rows bring their own ids, so the sequences must be moved past them.
    for table in (notes, task_slots, credential_uses):
        sequence = sa.func.pg_get_serial_sequence(table.name, "id")
        target.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
    return counts

"""Tells a failure of the database from a mistake in one transaction, and puts it in words with its fix."""

import re

import sqlalchemy as sa

from core.errors import DamagedStoreError, StoreError
from core.store.engines import first_line, name_of
from core.store.tables import facts

_OUTAGES = (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.InterfaceError)
_DAMAGE_CODES = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX001", "XX002")
_MISSING_RIGHT_OR_TABLE = ("42501", "42P01")
# A connection that fails has no code, so the fix is found by the driver's words.
_FIXES = {
    "disk is full|disk I/O error|No space left": "Check its disk, and free some space.",
    "database is locked": "End the other program that holds its lock.",
    "read-?only": "Make it writable, or point DATABASE_URL at the primary server.",
    "too many (conn|clients)|connection slots": "Each process needs up to six connections, so raise the limit.",
    "malformed": "It is damaged. Restore it from a backup.",
    "not a database": "If it is shellhand's, it is damaged: restore it from a backup. If not, check DATABASE_URL.",
}


def check_write_access(connection: sa.Connection) -> None:
    """Fails if the database is read-only, although it changes nothing."""
    connection.execute(facts.delete().where(sa.false()))


def is_outage(error: BaseException) -> bool:
    return isinstance(error, _OUTAGES) or _code_of(error).startswith(_DAMAGE_CODES + _MISSING_RIGHT_OR_TABLE)


def is_damage(error: BaseException) -> bool:
    return _code_of(error).startswith(_DAMAGE_CODES)


def explain_outage(url: sa.URL, error: BaseException) -> StoreError:
    if is_damage(error):
        return DamagedStoreError(name_of(url))
    cause = first_line(error)
    return StoreError(f"The database failed: {cause}. {fix_for(cause)}".strip())


def fix_for(cause: str) -> str:
    return next((fix for words, fix in _FIXES.items() if re.search(words, cause)), "")


def _code_of(error: BaseException) -> str:
    original = getattr(error, "orig", error)
    return getattr(original, "sqlite_errorname", None) or getattr(original, "sqlstate", None) or ""

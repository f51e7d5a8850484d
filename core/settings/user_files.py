"""Reads the files that people write, and keeps private files private."""

import os
import stat
from pathlib import Path
from typing import Annotated

import webencodings
from pydantic import AfterValidator, BeforeValidator
from pydantic_core import ErrorDetails

from core.errors import SettingsError

_MAX_TEAM_FILE_BYTES = 100_000

Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
UserPath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)).absolute())]


def read_text(path: Path) -> str:
    """Reads UTF-8, or the encoding that a byte order mark names. PowerShell writes UTF-16 by default."""
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    except OSError as error:
        raise SettingsError(f"{path} can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_team_file(path: Path) -> str:
    """Reads a prompt, a skill or a set-up script."""
    if os.path.exists(path) and (not path.is_file() or path.stat().st_size > _MAX_TEAM_FILE_BYTES):
        raise SettingsError(f"{path} is not a file of up to {_MAX_TEAM_FILE_BYTES // 1000} kB.")
    return read_text(path).strip()


def describe_problem(problem: ErrorDetails) -> str:
    """Returns a validation error as a sentence. It never quotes the value, which may be a secret."""
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{'.'.join(map(str, problem['loc']))} {message}.".strip()


def make_private(path: Path) -> None:
    """Takes away all access but the owner's, if this user is the owner."""
    status = path.stat()
    is_writable = not os.statvfs(path).f_flag & os.ST_RDONLY
    if status.st_uid == os.geteuid() and status.st_mode & 0o077 and is_writable:
        path.chmod(stat.S_IMODE(status.st_mode) & ~0o077)


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    make_private(path)
    return path


def private_file(path: Path) -> Path:
    """Makes the file if it is missing, so that it is private before anything is written to it."""
    if not path.exists():
        path.touch(mode=0o600)
    make_private(path)
    return path

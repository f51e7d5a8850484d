"""The id and the SSH key that mark a container or a pod as this bot's, and the seed of its placeholders and CAs.

All are files in `SHELLHAND_HOME`. Processes on several machines agree on them through PostgreSQL.
"""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import asyncssh

from core.settings.user_files import private_file, private_folder

OWNER_ID = "sandbox_owner"
CONTAINER_KEY = "container_key"
CREDENTIAL_SEED = "credential_seed"
_GENERATORS: dict[str, Callable[[], str]] = {
    OWNER_ID: lambda: secrets.token_hex(4),
    CREDENTIAL_SEED: lambda: secrets.token_hex(32),
    CONTAINER_KEY: lambda: asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode(),
}


def read_identity(home: Path, name: str) -> str:
    """Returns the value of that name, and generates it on first use."""
    path = private_folder(home) / name
    if not path.exists():
        draft = _write_draft(path, _GENERATORS[name]())
        with suppress(FileExistsError):  # Another process was first.
            path.hardlink_to(draft)
        draft.unlink()
    return path.read_text()


async def share_identity(home: Path, agree_on: Callable[[str, str], Awaitable[str]]) -> None:
    """Offers this machine's values to `agree_on`, and adopts the values that it returns."""
    for name in _GENERATORS:
        ours = read_identity(home, name)
        agreed = await agree_on(name, ours)
        if agreed != ours:
            _write_draft(home / name, agreed).replace(home / name)


def _write_draft(path: Path, text: str) -> Path:
    draft = private_file(path.with_suffix(f".{secrets.token_hex(4)}"))
    draft.write_text(text)
    return draft

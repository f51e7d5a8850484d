"""What marks a container or a pod as this bot's. It is kept in `SHELLHAND_HOME`, and shared through PostgreSQL."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import asyncssh

from core.settings.user_files import private_file, private_folder

OWNER, KEY = "sandbox_owner", "container_key"
_MAKERS: dict[str, Callable[[], str]] = {
    OWNER: lambda: secrets.token_hex(4),
    KEY: lambda: asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode(),
}


def identity(home: Path, name: str) -> str:
    path = private_folder(home) / name
    if not path.exists():
        draft = _draft(path, _MAKERS[name]())
        with suppress(FileExistsError):  # Another process was first.
            path.hardlink_to(draft)
        draft.unlink()
    return path.read_text()


async def share_identity(home: Path, agree_on: Callable[[str, str], Awaitable[str]]) -> None:
    for name in _MAKERS:
        if (agreed := await agree_on(name, ours := identity(home, name))) != ours:
            _draft(home / name, agreed).replace(home / name)


def _draft(path: Path, text: str) -> Path:
    draft = private_file(path.with_suffix(f".{secrets.token_hex(4)}"))
    draft.write_text(text)
    return draft

"""Tells which consoles are alive. Each holds a lock, which ends with its process, whereas a pid is used again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from core.settings.user_files import private_folder
from core.values import Thread


class Presence:
    def __init__(self, home: Path) -> None:
        self._folder = home / "consoles"
        # Without this, a file that is made but not yet locked could be taken for a dead console's.
        self._guard = FileLock(home / "consoles.lock", mode=0o600)

    @contextmanager
    def attending(self, thread: Thread) -> Iterator[None]:
        path = private_folder(self._folder) / thread.id
        with self._guard:
            held = FileLock(path, mode=0o600).acquire()
        with held:
            try:
                yield
            finally:
                path.unlink(missing_ok=True)

    def attended_thread_ids(self) -> set[str]:
        """Also deletes the files of the consoles that were killed."""
        attended = set()
        with self._guard:
            for path in self._folder.glob("*"):
                try:
                    with FileLock(path, mode=0o600, blocking=False):
                        path.unlink(missing_ok=True)
                except Timeout:
                    attended.add(path.name)
        return attended

"""Decides whether a file or a folder can leave the sandbox, and in what form."""

import asyncio
import hashlib
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from core.ports.sandbox import ActionId, Sandbox
from core.text.masking.masker import Masker
from core.text.wording import count, listed
from core.thread.parcel import MAX_SOURCE_BYTES, Parcel, open_parcel
from core.values import SharedFile, Thread

_MAX_UPLOAD_BYTES = {"discord": 10 * 2**20, "slack": 250_000_000}  # A Discord server with no boost takes no more.
_MAX_NAMED = 20


@dataclass(frozen=True)
class Share:
    file: SharedFile | None = None
    problem: str | None = None  # This says why there is no file.
    size: int = 0
    changes: str = ""  # This says how what people get differs from the original.


class Sharing:
    def __init__(self, thread: Thread, sandbox: Sandbox, masker: Masker) -> None:
        self._channel = thread.channel
        self._max_bytes = _MAX_UPLOAD_BYTES.get(thread.platform, MAX_SOURCE_BYTES)
        self._sandbox = sandbox
        self._masker = masker

    async def prepare(self, action: ActionId, path: str, *, takes_folders: bool) -> Share:
        # The outbox uploads a copy, since the next step may change the file before the upload's turn comes.
        copy = await self._sandbox.snapshot_file(action, path, MAX_SOURCE_BYTES, takes_folders)
        if not copy.path:
            return Share(problem=f"{copy.problem}. {self._how_to_fetch()}" if copy.is_too_large else copy.problem)
        file = SharedFile(
            name=posixpath.basename(copy.folder or path) or "root",
            copy_path=copy.path,
            is_zipped=bool(copy.folder) or copy.size > self._max_bytes,
            folder=copy.folder,
        )
        async with open_parcel(file, self._sandbox, self._masker) as parcel:
            size = parcel.path.stat().st_size
            if size > self._max_bytes:
                return Share(problem=self._too_large(size, file))
            digest = await asyncio.to_thread(_digest_of, parcel)
        changes = _changes_in(parcel, file, copy.unreadable)
        return Share(file.model_copy(update={"digest": digest}), size=size, changes=changes)

    def _too_large(self, size: int, file: SharedFile) -> str:
        form = " even as a zip" if file.is_zipped else ""
        limit = self._max_bytes // 10**6
        return f"it is {size / 10**6:.1f} MB{form}, and the limit here is {limit} MB. {self._how_to_fetch()}"

    def _how_to_fetch(self) -> str:
        export = f"shellhand sandboxes export {self._channel} files.tar.gz"
        return f"Share it in parts, or have it in the home folder and ask whoever runs the bot for `{export}`"


def _digest_of(parcel: Parcel) -> str:
    with parcel.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _changes_in(parcel: Parcel, file: SharedFile, unreadable: Sequence[str]) -> str:
    changes = []
    if parcel.masked_lines and file.folder:
        changes.append(f"what looks like a secret was masked in {listed(list(parcel.masked_lines), _MAX_NAMED)}")
    elif lines := parcel.masked_lines.get(file.name):
        noun = "lines" if len(lines) > 1 else "line"
        changes.append(f"what looks like a secret was masked on {noun} {listed(lines, _MAX_NAMED)}")
    if parcel.left_out:
        left_out = f"{count(len(parcel.left_out), 'item')}: {listed(parcel.left_out, _MAX_NAMED)}"
        changes.append(f"credentials, links and git's history are left out ({left_out})")
    if unreadable:
        changes.append(f"these could not be read whole: {listed(unreadable, _MAX_NAMED)}")
    return "; ".join(changes)

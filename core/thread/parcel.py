"""Turns the sandbox's copy of a file or a folder into what people get: masked and, if need be, zipped.

All of it goes through temporary files, so its size costs no memory.
"""

import asyncio
import posixpath
import stat
import tarfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from core.errors import SandboxError
from core.ports.sandbox import Sandbox
from core.risk.paths import holds_credentials
from core.text.masking.files import mask_file
from core.text.masking.masker import Masker
from core.values import SharedFile, storable

MAX_SOURCE_BYTES = 500_000_000
_MAX_COPY_BYTES = MAX_SOURCE_BYTES + 100_000_000  # A tar file has headers too.
_ZIP_TIMES = (315_532_800, 2**32)  # A zip file holds no date before 1980, or after 2107.


@dataclass
class Parcel:
    name: str
    path: Path
    masked_lines: dict[str, list[int]] = field(default_factory=dict)  # The keys are the names of files.
    left_out: list[str] = field(default_factory=list)


@asynccontextmanager
async def open_parcel(file: SharedFile, sandbox: Sandbox, masker: Masker) -> AsyncIterator[Parcel]:
    """Raises `SandboxError`. A stop closes the temporary files, and that ends the work on them too."""
    with TemporaryFile(buffering=0) as copy, NamedTemporaryFile(prefix="shellhand-", buffering=0) as result:
        parcel = Parcel(f"{file.name}.zip" if file.is_zipped else file.name, Path(result.name))
        try:
            async for chunk in sandbox.stream_file(file.copy_path):
                copy.write(chunk)
                if copy.tell() > _MAX_COPY_BYTES:
                    raise SandboxError(f"{file.name} has grown too large.")
            copy.seek(0)
            await asyncio.to_thread(_Packer(parcel, masker).pack, file, copy, result)
        except (OSError, tarfile.TarError) as error:
            raise SandboxError(f"{file.name} could not be prepared on the bot's machine: {error}.") from error
        yield parcel


class _Packer:
    def __init__(self, parcel: Parcel, masker: Masker) -> None:
        self._parcel = parcel
        self._masker = masker

    def pack(self, file: SharedFile, copy: IO[bytes], result: IO[bytes]) -> None:
        if not file.is_zipped:
            self._mask(file.name, copy, result)
            return
        with ZipFile(result, "w") as archive:
            if file.folder:
                self._add_folder(archive, file.name, file.folder, copy)
            else:
                self._add(archive, file.name, copy, 0o644, changed_at=0)  # The same file must have the same digest.

    def _add_folder(self, archive: ZipFile, top: str, folder: str, copy: IO[bytes]) -> None:
        with tarfile.open(fileobj=copy, mode="r|") as tar:
            for member in tar:
                name = self._masker.hide(storable(member.name))
                if member.isdir() and posixpath.basename(name) != ".git":
                    continue
                content = tar.extractfile(member) if _may_leave(member, folder) else None
                if content:
                    self._add(archive, f"{top}/{name}", content, member.mode, member.mtime)
                else:
                    self._parcel.left_out.append(name)

    def _add(self, archive: ZipFile, name: str, content: IO[bytes], mode: int, changed_at: float) -> None:
        earliest, latest = _ZIP_TIMES
        entry = ZipInfo(name, time.gmtime(min(max(changed_at, earliest), latest))[:6])
        entry.compress_type = ZIP_DEFLATED
        entry.external_attr = (stat.S_IFREG | mode & 0o777) << 16
        with archive.open(entry, "w") as target:
            self._mask(name, content, target)

    def _mask(self, name: str, source: IO[bytes], target: IO[bytes]) -> None:
        if lines := mask_file(source, target, self._masker):
            self._parcel.masked_lines[name] = lines


def _may_leave(member: tarfile.TarInfo, folder: str) -> bool:
    """A file that would need a card of its own stays behind, as does one that could be unpacked anywhere."""
    if not member.isreg() or member.issparse():
        return False
    if member.name.startswith("/") or ".." in member.name.replace("\\", "/").split("/"):
        return False
    return not holds_credentials(posixpath.join(folder, member.name))

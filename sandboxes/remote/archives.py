"""Packs the home folder into a `.tar.gz` file, and unpacks one there without ever writing through a link."""

from __future__ import annotations

import filecmp
import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from .archive_messages import ArchiveReport, ArchiveRequest
from .folders import Packing
from .state import OWN_STATE, State

_CHUNK_BYTES = 2**20
_SKELETON = Path("/etc/skel")
# Who may log in to a host, and what shellhand knows there, belong to the host and not to the work.
_HOSTS_OWN = (".ssh/authorized_keys", ".ssh/authorized_keys2", OWN_STATE)


def pack(_state: State, request: ArchiveRequest) -> ArchiveReport:
    home, archive = Path.home(), Path(request.path).expanduser()
    archive.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    packing = Packing(home)
    try:
        with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
            paths = (path for path, _ in packing.walk() if not _is_hosts_own(path.relative_to(home)))
            files = sum(packing.add(tar, path) for path in paths)
    except OSError as error:
        return ArchiveReport(problem=f"its files could not be packed ({error})")
    return ArchiveReport(files, skipped=packing.unreadable)


def unpack(_state: State, request: ArchiveRequest) -> ArchiveReport:
    """Checks the whole archive before it writes anything."""
    try:
        with tarfile.open(Path(request.path).expanduser()) as tar:
            members = [member for member in tar.getmembers() if not _is_hosts_own(PurePosixPath(member.name))]
            while tar.fileobj and tar.fileobj.read(_CHUNK_BYTES):  # The checksum is at the very end.
                pass
            if problem := next(filter(None, map(_problem_with, members)), None):
                return ArchiveReport(problem=problem)
            conflicts = sorted({str(name) for member in members if (name := _conflict_of(tar, member))})
            if conflicts and not request.overwrites:
                return ArchiveReport(conflicts=conflicts)
            _extract_all(tar, members)
    except (tarfile.TarError, EOFError, zlib.error, KeyError):
        return ArchiveReport(problem="it is not a whole tar archive")
    except OSError as error:
        return ArchiveReport(problem=str(error))
    return ArchiveReport(files=sum(not member.isdir() for member in members), conflicts=conflicts)


def discard(_state: State, request: ArchiveRequest) -> None:
    Path(request.path).expanduser().unlink(missing_ok=True)


def _is_hosts_own(name: PurePosixPath | Path) -> bool:
    return any(str(each) in _HOSTS_OWN for each in (name, *name.parents))


def _problem_with(member: tarfile.TarInfo) -> str | None:
    name = PurePosixPath(member.name)
    if name.is_absolute() or ".." in name.parts:
        return f"{member.name} in it would lie outside the home folder"
    if member.isdev():
        return f"{member.name} in it is a device or a pipe"
    for each in (name, *name.parents):
        leads_to_hosts_own = any(each in PurePosixPath(own).parents for own in _HOSTS_OWN)
        if each.parts and leads_to_hosts_own and (Path.home() / each).is_symlink():
            return f"it would replace the link ~/{each}, which the host needs"
    target = Path.home() / name
    if not member.isdir() and _is_folder(target):
        return f"{member.name} is a file in the archive, and a folder in the sandbox"
    return None


def _conflict_of(tar: tarfile.TarFile, member: tarfile.TarInfo) -> PurePosixPath | None:
    """Returns what would be lost to this member."""
    name = PurePosixPath(member.name)
    for folder in _folders_of(member):
        if os.path.lexists(Path.home() / folder) and not _is_folder(Path.home() / folder):
            return folder
    target = Path.home() / name
    if member.isdir() or not os.path.lexists(target):
        return None
    if member.issym() or target.is_symlink():
        return None if target.is_symlink() and os.readlink(target) == member.linkname else name
    if not target.is_file():
        return name
    is_untouched = (_SKELETON / name).is_file() and filecmp.cmp(_SKELETON / name, target, shallow=False)
    return None if is_untouched or _is_there_already(tar, member) else name


def _is_there_already(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bool:
    target = Path.home() / member.name
    is_plain_file = target.is_file() and not target.is_symlink()
    return is_plain_file and not member.issym() and _has_content(target, _content_of(tar, member))


def _has_content(path: Path, content: IO[bytes]) -> bool:
    with path.open("rb") as file:
        while chunk := content.read(_CHUNK_BYTES):
            if file.read(len(chunk)) != chunk:
                return False
        return not file.read(1)


def _extract_all(tar: tarfile.TarFile, members: list[tarfile.TarInfo]) -> None:
    for member in members:
        try:
            _extract(tar, member)
        except OSError as error:
            raise OSError(f"{member.name} can't be written ({error.strerror}). What came before it was") from error


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo) -> None:
    for name in _folders_of(member):
        folder = Path.home() / name
        if not _is_folder(folder):
            folder.unlink(missing_ok=True)
            folder.mkdir(mode=member.mode & 0o777 | 0o700 if name == PurePosixPath(member.name) else 0o777)
    if member.isdir() or _is_there_already(tar, member):
        return
    target = Path.home() / member.name
    draft = target.with_name(f".shellhand-{os.urandom(8).hex()}")  # A full disk must not cost the old file too.
    try:
        if member.issym():
            draft.symlink_to(member.linkname)
        else:
            with draft.open("xb") as file:
                draft.chmod(member.mode & 0o777)
                shutil.copyfileobj(_content_of(tar, member), file)
            os.utime(draft, (member.mtime, member.mtime))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _folders_of(member: tarfile.TarInfo) -> list[PurePosixPath]:
    """Returns the folders that the member needs below the home folder, from the outermost."""
    name = PurePosixPath(member.name)
    folders = [*reversed(name.parents), *([name] if member.isdir() else [])]
    return [folder for folder in folders if folder.parts]


def _content_of(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    content = tar.extractfile(member)
    if not content:
        raise tarfile.ReadError(member.name)
    return content


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()

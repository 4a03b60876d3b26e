"""Rules for each file that is written to disk: where it may go, who may read it, how it lasts."""

from __future__ import annotations

import errno
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from onnxfs._base import platform
from onnxfs._base.messages import quote
from onnxfs._io.disk.directory import HUB_REPOSITORIES

_CANNOT_FLUSH = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY)


def check_outside_hub_cache(folder: str) -> None:
    """Hugging Face's tools trust the files in their cache to be the Hub's, and never check."""
    real = Path(os.path.realpath(folder))
    for part in (real, *real.parents):
        owners = [part.parent.name] if part.name in ("snapshots", "blobs") else []
        if part.name == "blobs":  # Those that repositories share lie beside them.
            with suppress(OSError):
                owners += os.listdir(part.parent)
        if any(owner.startswith(HUB_REPOSITORIES) for owner in owners):
            message = (
                f"{quote(folder)} is in a Hugging Face cache, whose files must stay those of the "
                "Hub. Write to another folder"
            )
            raise PermissionError(errno.EACCES, message)


def check_writable(path: str) -> None:
    """A rename asks only the folder for permission, so the file's own has to be checked here."""
    with suppress(FileNotFoundError):
        mode = os.lstat(path).st_mode
        if stat.S_ISREG(mode) and not (mode & 0o222 and os.access(path, os.W_OK)):
            name = quote(os.path.basename(path))
            message = f"{name} is read-only. Make it writable, or choose another name"
            raise PermissionError(errno.EACCES, message)


def create(path: str, like: Iterable[str]) -> io.FileIO:
    """A new file, open to those who may use all of the files `like`. With none, the umask rules."""
    statuses = [os.stat(other) for other in like if os.path.isfile(other)]
    first_mode = 0o600 if statuses else 0o666
    file = io.FileIO(path, "x", opener=lambda path, flags: os.open(path, flags, first_mode))
    if statuses:
        with suppress(OSError):  # FAT and many network drives have no permissions to set.
            _copy_access(path, statuses)
    return file


def flush(number: int) -> None:
    """Make an open file or folder survive a power cut, if its file system has the means."""
    for method in (_flush_drive, os.fsync):
        try:
            return method(number)
        except OSError as error:
            if error.errno not in _CANNOT_FLUSH:
                raise
    return None


def flush_folder(folder: str) -> None:
    with suppress(OSError):  # Windows cannot open a folder.
        number = os.open(folder, os.O_RDONLY)
        try:
            flush(number)
        finally:
            os.close(number)


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of the one `path` leads to, once it is whole and on disk."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    check_outside_hub_cache(os.path.dirname(path) or os.curdir)
    check_outside_hub_cache(folder)
    check_writable(target)
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".onnxfs-{os.urandom(8).hex()}.partial")
    try:
        with io.BufferedWriter(create(partial, [target])) as file:
            yield file
            file.flush()
            flush(file.fileno())
        os.replace(partial, target)
        flush_folder(folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)


def _copy_access(path: str, statuses: list[os.stat_result]) -> None:
    mode = 0o666
    for status in statuses:
        mode &= status.st_mode | 0o600
    if hasattr(os, "chown"):
        # Only root may give a file away, but any member may give it to a group.
        for owner in ((-1, statuses[0].st_gid), (statuses[0].st_uid, -1)):
            with suppress(OSError):
                os.chown(path, *owner)
    if {status.st_gid for status in statuses} != {os.stat(path).st_gid}:
        mode &= 0o606 | mode << 3  # Another group gets no more than everyone had.
    os.chmod(path, mode)


def _flush_drive(number: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's own cache."""
    if sys.platform != "win32" and not platform.IN_EMSCRIPTEN:
        import fcntl

        if command := getattr(fcntl, "F_FULLFSYNC", None):
            fcntl.fcntl(number, command)
            return
    raise OSError(errno.ENOTSUP, "This system has only fsync")

"""Directories on disk or in Emscripten's file system, and the symlink check."""

from __future__ import annotations

import errno
import os
import posixpath
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath

from onnxfs._base.messages import changed, without_secrets
from onnxfs._base.meter import Meter
from onnxfs._io import paths
from onnxfs._io.directory import Directory
from onnxfs._io.disk.access import ABSENT, refused
from onnxfs._io.disk.descriptors import READ_FLAGS, Descriptor, Identity
from onnxfs._io.disk.source import FileSource
from onnxfs._io.location import Suggestions, is_hidden, list_folder
from onnxfs._io.source import Source
from onnxfs.errors import ContainmentError, Error, MissingDataError

_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_DIRECTORY_FLAGS = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0)

HUB_REPOSITORIES = ("models--", "datasets--", "spaces--")
"""How the folders of a Hugging Face cache begin."""


class DiskDirectory(Directory):
    """A location is resolved from `path`, and must end under one of the roots.

    The resolved path is then walked from its root without following links, so a link that is
    swapped in after the check fails the open.
    """

    def __init__(self, path: str, meter: Meter, model: FileSource | None = None) -> None:
        """`model` is the model file, when this is its own directory and not a `base=`."""
        self._path = path
        self._meter = meter
        self._model = model
        self._prefix = os.path.join(path, "")
        self._roots: dict[str, Descriptor | None] = {}
        """Each ends in a separator. The first is this directory, resolved."""
        self._suggestions = Suggestions()
        self._is_needed_to_reopen = False

    async def open(self, path: str) -> Source:
        if not self._roots:
            self._roots = dict.fromkeys(self._find_roots())
        try:
            root, parts, mode = self._resolve(path)
            number, status = self._open_regular(root, parts, mode)
            real, reopen = root + os.sep.join(parts), partial(self._walk, root, parts)
            label = self._prefix + path
            source = FileSource.adopt(label, number, self._meter, real, reopen, status)
        except Error:
            raise
        except (OSError, UnicodeError) as error:
            raise self._explain(path, error) from None
        self._is_needed_to_reopen |= not source.is_kept_open
        return source

    def finish(self) -> None:
        # A save that replaced the model since it was opened may have replaced its data too.
        if self._model and self._roots:
            with suppress(FileNotFoundError, NotADirectoryError):
                if Identity.of(os.stat(self._model_path)) != self._model.identity:
                    raise changed(self._model.label)
        if not self._is_needed_to_reopen:
            self.close()

    def close(self) -> None:
        for descriptor in self._roots.values():
            if descriptor:
                descriptor.close()

    @property
    def _model_path(self) -> str:
        return os.path.join(self._path, os.path.basename(self._model.label if self._model else ""))

    def _find_roots(self) -> list[str]:
        own = Path(os.path.realpath(self._path))
        roots = [own]
        if self._model and os.path.islink(self._model_path):
            roots.append(Path(os.path.realpath(self._model_path)).parent)
            roots += _hugging_face_stores(own)
        return [os.path.join(root, "") for root in roots]

    def _resolve(self, path: str) -> tuple[str, list[str], int]:
        """The root that `path` ends under, the way from there, and the mode of what lies there."""
        # A plain name in a resolved folder is resolved already, except for its case on Windows.
        if "/" not in path and os.open in os.supports_dir_fd:
            root = next(iter(self._roots))
            if not stat.S_ISLNK(mode := os.lstat(root + path).st_mode):
                return root, [path], mode
        real = os.path.realpath(os.path.join(self._path, path))
        root, parts = self._within_roots(real)
        self._refuse_hidden_target(path, root, parts)
        return root, parts, os.lstat(real).st_mode

    def _within_roots(self, real: str) -> tuple[str, list[str]]:
        for root in self._roots:
            if real.startswith(root):
                return root, real[len(root) :].split(os.sep)
        raise ContainmentError(
            "a symbolic link leads out of the model's directory.",
            remedy="Copy the file in, or name it yourself with files=.",
            cause="outside-directory",
        )

    def _refuse_hidden_target(self, path: str, root: str, parts: list[str]) -> None:
        """git-annex and DVC link a model and its data into one hidden folder, so that may be."""
        target = "/".join(parts)
        if target == path or not is_hidden(target):
            return
        folder = os.path.join(root, parts[0], "")
        if not (self._model and os.path.realpath(self._model_path).startswith(folder)):
            raise ContainmentError(
                "a symbolic link leads to a hidden file, where secrets are often kept.",
                remedy="If you trust the model, name the file yourself with files=.",
                cause="outside-directory",
            )

    def _open_regular(self, root: str, parts: list[str], mode: int) -> tuple[int, os.stat_result]:
        # Merely opening a device can act on it, so look first. Then check what was opened.
        if stat.S_ISLNK(mode):
            raise _unexpected_link()
        if stat.S_ISREG(mode):
            number = self._walk(root, parts)
            if stat.S_ISREG((status := os.fstat(number)).st_mode):
                return number, status
            os.close(number)
        raise ContainmentError("the location is a directory, pipe or device, not a regular file.")

    def _walk(self, root: str, parts: list[str]) -> int:
        if os.open not in os.supports_dir_fd:
            return _open_and_recheck(os.path.join(root, *parts))
        if (descriptor := self._roots[root]) is None:
            descriptor = Descriptor(os.open(root, _DIRECTORY_FLAGS))
            if descriptor.keep():
                self._roots[root] = descriptor
        with descriptor as number:
            return _open_beneath(number, parts)

    def _explain(self, path: str, error: OSError | UnicodeError) -> Error:
        if isinstance(error, OSError) and error.errno == errno.ELOOP:
            return ContainmentError("its symbolic links loop, or changed while it was opened.")
        if isinstance(error, OSError) and error.errno not in ABSENT:
            return refused("the data file", error)
        place = paths.shown(self._path)
        if os.path.isdir(self._path):
            missing = self._suggestions.missing(path, place, partial(self._neighbours, path))
        else:
            missing = MissingDataError(
                f"there is no folder {place}. A URL starts with https:// or hf://."
            )
        missing.filename = without_secrets(os.path.join(self._path, path))
        return missing

    def _neighbours(self, path: str) -> list[str]:
        """What lies beside `path`, and what lies beside the model."""
        names = list_folder(self._path)
        folder = posixpath.dirname(path)
        with suppress(ContainmentError, UnicodeError):
            real = os.path.realpath(os.path.join(self._path, folder))
            if folder and self._within_roots(real):
                names += [f"{folder}/{name}" for name in list_folder(real)]
        return names


def _open_beneath(directory: int, parts: list[str]) -> int:
    if len(parts) == 1:
        return os.open(parts[0], READ_FLAGS | _NO_FOLLOW, dir_fd=directory)
    parent = os.dup(directory)
    try:
        for name in parts[:-1]:
            previous, parent = parent, os.open(name, _DIRECTORY_FLAGS | _NO_FOLLOW, dir_fd=parent)
            os.close(previous)
        return os.open(parts[-1], READ_FLAGS | _NO_FOLLOW, dir_fd=parent)
    except NotADirectoryError:
        raise _unexpected_link() from None
    finally:
        os.close(parent)


def _open_and_recheck(real: str) -> int:
    """For Windows, which cannot open relative to a directory."""
    number = os.open(real, READ_FLAGS | _NO_FOLLOW)
    with suppress(OSError):
        if os.path.realpath(real) == real and os.path.samestat(os.lstat(real), os.fstat(number)):
            return number
    os.close(number)
    raise _unexpected_link()


def _unexpected_link() -> OSError:
    return OSError(errno.ELOOP, "a resolved path still holds a link")


def _hugging_face_stores(directory: PurePath) -> list[Path]:
    """Where a snapshot's links end: its repository's blobs, or the cache's shared ones."""
    for snapshots in directory.parents:
        repository = snapshots.parent
        if snapshots.name == "snapshots" and repository.name.startswith(HUB_REPOSITORIES):
            return [Path(repository, "blobs"), Path(repository.parent, "blobs")]
    return []

"""The lexical containment check: one function for disks, mounts and URLs."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable

from onnxfs._base.messages import nearest, quote
from onnxfs.errors import ContainmentError, MissingDataError

_ROOTED = r"/|[^/]:|[A-Za-z][A-Za-z0-9+.-]+:/"
"""An absolute or UNC path, a drive letter, or a URL."""

_INTERRUPTED_SAVE = r"\.onnxfs-[0-9a-f]{8}-[0-9a-f]{12}\.[0-9]+\.data"
"""The data of a model whose save was interrupted: the one hidden name that is not refused."""

_MOST_SUGGESTIONS = 10


def tidy(name: str) -> str:
    """One spelling for a path, whichever system wrote it."""
    return posixpath.normpath(name.replace("\\", "/"))


def contain(location: str) -> str:
    """`location` as a relative POSIX path with no `.`, `..`, empty or hidden part."""
    path = tidy(location)
    if "\0" in location:
        problem = "holds a NUL character"
    elif is_rooted(location):
        problem = "is absolute or a URL"
    elif path == ".." or path.startswith("../"):
        problem = "leaves the model's directory"
    elif path == "." or location.endswith(("/", "\\")):
        problem = "does not name a file"
    elif is_hidden(path):
        problem = "names a hidden file or folder, where secrets are often kept"
    else:
        return path
    raise ContainmentError(
        f"the location {problem}. External data must be a plain file in the model's directory.",
        remedy="If you trust the model, supply the file yourself: files={location: <the file>}.",
        cause="outside-directory",
        details={"file": location},
    )


def is_rooted(location: str) -> bool:
    may_be = ":" in location or location.startswith(("/", "\\"))
    return may_be and bool(re.match(_ROOTED, tidy(location)) or re.match(_ROOTED, location))


def is_hidden(path: str) -> bool:
    """Whether a tidy path names a hidden file, or passes through a hidden folder."""
    return "/." in f"/{path}" and not re.fullmatch(_INTERRUPTED_SAVE, path)


class Suggestions:
    """Explains missing data files. Comparing names is slow, so only the first few get a guess."""

    def __init__(self) -> None:
        self._made = 0

    def missing(
        self, path: str, place: str, names: Callable[[], list[str]], filename: str | None = None
    ) -> MissingDataError:
        """The error for a file that is not in `place`, with the likeliest of the `names` there."""
        self._made += 1
        others = names() if self._made <= _MOST_SUGGESTIONS else []
        description = f"the data file is not in {place}."
        others = [n for n in others if not (n == path or n.endswith(".onnx") or is_hidden(n))]
        if near := nearest(path, others):
            description += f" Did you mean {quote(near)}?"
            remedy = f"If so, rename it, or pass files={{{quote(path)}: <that file>}}."
        else:
            remedy = "Put it beside the model, or say where it is with base= or files=."
        return MissingDataError(description, remedy=remedy, filename=filename or path)


def list_folder(path: str) -> list[str]:
    """The names in a folder, as far as they can be had, to make suggestions from."""
    try:
        return os.listdir(path)
    except (OSError, ValueError):
        return []

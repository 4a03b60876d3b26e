"""The lexical containment check: one function for disks, mounts and URLs."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from onnxfs._vocabulary.errors import ContainmentError, MissingDataError, quote

_ROOTED = re.compile(r"/|[A-Za-z]:|[A-Za-z][A-Za-z0-9+.-]+:/")
"""An absolute or UNC path, a drive letter, or a URL."""

_MOST_COMPARED = 2000


def tidy(name: str) -> str:
    """One spelling for a path, whichever system wrote it."""
    return posixpath.normpath(name.replace("\\", "/"))


def contain(location: str) -> str:
    """`location` as a relative POSIX path with no `.`, `..` or empty part."""
    path = tidy(location)
    if "\0" in location:
        problem = "holds a NUL character"
    elif _ROOTED.match(path) or _ROOTED.match(location):
        problem = "is absolute or a URL"
    elif path == ".." or path.startswith("../"):
        problem = "leaves the model's directory"
    elif path == "." or location.endswith(("/", "\\")):
        problem = "does not name a file"
    else:
        return path
    raise ContainmentError(
        f"the location {problem}. External data must lie inside the model's directory: "
        "export the model again with relative locations."
    )


def missing(location: str, place: str, neighbours: Iterable[str] = ()) -> MissingDataError:
    """The error for a data file that is not in `place`, with the likeliest file that is."""
    from difflib import get_close_matches
    from itertools import islice

    others = [name for name in islice(neighbours, _MOST_COMPARED) if not name.endswith(".onnx")]
    near = get_close_matches(location, others, n=1)
    if near:
        remedy = (
            f"Did you mean {quote(near[0])}? If so, rename it, "
            f"or pass files={{{quote(location)}: <that file>}}."
        )
    else:
        remedy = "Put it beside the model, or say where it is with base= or files=."
    return MissingDataError(f"the data file is not in {place}. {remedy}")

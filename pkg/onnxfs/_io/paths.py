"""Paths as people really type and paste them, and what to say when one leads to no model."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable

from onnxfs._base.messages import quote, without_secrets

_PASTED_WITH = " \t\r\n\"'`<>\u00a0\u200b\u2018\u2019\u201c\u201d\u202a\u202c\ufeff"
"""Blanks, quotes, and the invisible marks that Windows Explorer puts around a path."""

_SHELL_ESCAPE = re.compile(r"\\(\W)")
_BEFORE_PATH = re.compile(r"(?i)^file:(//(localhost)?(?=/))?(/+(?=[a-z]:))?")
_WEB_ADDRESS = re.compile(r"(?i)(https?:?|localhost(:\d+)?|[\w-]+(\.[\w-]+)+(:\d+)?)/")
_MOST_LISTED = 10


def trim(name: str) -> str:
    return name.strip(_PASTED_WITH)


def as_meant(name: str) -> str:
    """The first reading that exists: as given, trimmed, from a shell, or from Windows."""
    bare = trim(name)
    readings = name, bare, _SHELL_ESCAPE.sub(r"\1", bare), bare.replace("\\", "/")
    if len(set(readings)) == 1:
        return name
    return next((path for path in readings if os.path.lexists(os.path.expanduser(path))), bare)


def to_write(name: str) -> str:
    """The path that `open` would take this name for, whether or not it exists yet."""
    return from_file_url(trim(name)) if is_file_url(name) else as_meant(name)


def lacks_scheme(name: str) -> bool:
    """Whether a name starts with a host, or a mistyped `https://`, and not with a folder."""
    return bool(_WEB_ADDRESS.match(name)) and not os.path.isdir(name.partition("/")[0])


def is_file_url(name: str) -> bool:
    return trim(name)[:6].lower() == "file:/"


def from_file_url(url: str) -> str:
    """The path in a `file:` URL. Another host makes it a network share."""
    from urllib.parse import unquote

    # Not url2pathname, whose treatment of hosts differs between versions of Python.
    return unquote(_BEFORE_PATH.sub("", url), errors="surrogateescape")


def absolute(name: str) -> str:
    # Not abspath, which would fold `link/..` without following the link.
    path = os.path.expanduser(name)
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def models_among(names: Iterable[str]) -> list[str]:
    # On other systems' disks, macOS keeps a file's attributes in a twin that starts with `._`.
    return sorted(
        name
        for name in names
        if name.lower().endswith(".onnx") and not posixpath.basename(name).startswith("._")
    )


def listing(names: Iterable[str]) -> str:
    """A sentence that offers the models among `names`."""
    if not (models := models_among(names)):
        return "It holds no .onnx file."
    return "Name one of its models: " + ", ".join(map(quote, models[:_MOST_LISTED])) + "."


def shown(name: str) -> str:
    """A path for a message."""
    return quote(without_secrets(name))

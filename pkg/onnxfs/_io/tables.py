"""Sources by name, as `files=`, a selection of Files and `mount` give them."""

from typing import Any

Table = dict[str, Any]
"""A tidy name to anything that `open` takes as a source."""


class Folder(Table):
    """A table of a whole folder, whose names are paths from its root."""


class Mounted(Table):
    """The files that are mounted for the whole process."""

"""An opened file, with what is known of its surroundings."""

from __future__ import annotations

import posixpath
from typing import NamedTuple

from onnxfs._io.directory import Directory
from onnxfs._io.source import Source
from onnxfs._io.tables import Table


class Place(NamedTuple):
    """A model file, and where its data would be."""

    source: Source
    name: str
    """The file's name within its directory."""
    directory: Directory | None = None
    prefix: str = ""
    """The folder that it has among mounted names."""
    siblings: Table | None = None
    """The selection or the mounted files that it was found among."""

    @classmethod
    def alone(cls, source: Source) -> Place:
        """A file that is in no directory."""
        name = posixpath.basename(source.label)
        return cls(source, "model.onnx" if name.startswith("<") else name)

"""Named sources: those given as `files=`, and those mounted for the whole process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from onnxfs._storage import platform
from onnxfs._storage.location import tidy
from onnxfs._vocabulary.errors import MissingDataError, quote
from onnxfs._vocabulary.steps import Plan, ready

Table = dict[str, Any]
"""A tidy name to anything that `open` takes as a source."""


class Folder(Table):
    """A table of a whole folder, whose names are paths from its root."""


class Mounted(Table):
    """The files that are mounted for the whole process."""


_mounted: Table = {}


def mount(name: str | os.PathLike[str], source: Any) -> None:
    """Make `source` known as `name` to every later `open`, as a model or as a data file."""
    _mounted[key(name)] = source


def unmount(name: str | os.PathLike[str]) -> None:
    """Forget a mounted name. Models that already use it keep working."""
    if key(name) not in _mounted:
        raise MissingDataError(f"Nothing is mounted as {quote(key(name))}.")
    del _mounted[key(name)]


def key(name: str | os.PathLike[str]) -> str:
    """How a table spells `name`."""
    return tidy(os.fsdecode(name))


def mounted() -> Mounted:
    """What `mount` and the Emscripten module's `MountedFiles` hold now."""
    if (js_map := platform.module_mounts()) is None:
        return Mounted(_mounted)
    return Mounted({tidy(name): js_map.get(name) for name in js_map.keys()} | _mounted)  # noqa: SIM118


def table_of(files: Any) -> Plan[Table]:
    """`files=` in any of its forms."""
    if platform.is_foreign(files) or isinstance(files, (list, tuple)):
        if not platform.IN_PYODIDE:
            raise _wrong_files(files)
        platform.require_javascript("A list of Files")
        from onnxfs._storage.browser.values import named_files

        return named_files(files)
    if files is not None and not isinstance(files, Mapping):
        raise _wrong_files(files)
    return ready({key(name): source for name, source in (files or {}).items()})


def _wrong_files(files: object) -> TypeError:
    return TypeError(f"files= takes a mapping of location to source, not {type(files).__name__}.")

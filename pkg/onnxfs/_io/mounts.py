"""Named sources: those given as `files=`, and those mounted for the whole process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from onnxfs._base import platform
from onnxfs._base.messages import quote
from onnxfs._io.location import tidy
from onnxfs._io.tables import Mounted, Table
from onnxfs.errors import MissingDataError

_mounted: Table = {}


def mount(name: str | os.PathLike[str], source: Any) -> None:
    """Make `source` known as `name` to every later `open`, as a model or as a data file.

    It does no I/O. As data, it serves models that are mounted too, or have no directory.
    """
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


async def table_of(files: Any) -> Table:
    """`files=` in any of its forms."""
    if platform.is_foreign(files) or isinstance(files, (list, tuple)):
        if not platform.IN_EMSCRIPTEN:
            raise _wrong_files(files)
        platform.require_javascript("A list of Files")
        from onnxfs._io.browser.values import named_files

        return await named_files(files)
    if files is not None and not isinstance(files, Mapping):
        raise _wrong_files(files)
    return {key(name): source for name, source in (files or {}).items()}


def _wrong_files(files: object) -> TypeError:
    return TypeError(f"files= takes a mapping of location to source, not {type(files).__name__}.")

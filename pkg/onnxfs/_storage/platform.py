"""The one place that asks which runtime this is.

Platform modules are imported on first use: Pyodide compiles each import from source.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, NamedTuple

from onnxfs._vocabulary.errors import UnsupportedError
from onnxfs._vocabulary.steps import T

if TYPE_CHECKING:
    from onnxfs._storage.browser.blob import BlobSource
    from onnxfs._storage.cache import Store
    from onnxfs._storage.http.transport import Transport
    from onnxfs._storage.meter import Meter
    from onnxfs._storage.source import Spool

IN_PYODIDE = sys.platform == "emscripten"

_HAS_JAVASCRIPT = "_pyodide_core" in sys.modules
"""False in other builds for Emscripten, such as xeus-python, whose `pyodide` is an imitation."""

THREADS = 1 if IN_PYODIDE else min(os.cpu_count() or 1, 8)
"""How many threads are worth giving to one local read."""

CONNECTIONS = 6 if IN_PYODIDE else 12
"""Requests to have under way at once. A browser gives one HTTP/1.1 host no more than six."""

CAN_MAP = not IN_PYODIDE
"""Emscripten's mmap copies the whole range into the heap."""


class Environment(NamedTuple):
    """What this runtime can do."""

    runtime: str
    """`native`; for Pyodide `node`, `worker` or `page`; `emscripten` for other such builds."""
    file_system: bool
    """Whether names are paths. Without one they are mounted files, or URLs relative to the page."""
    can_block: bool
    """Whether a blocking call made here and now can wait for a URL or a Blob."""
    can_map: bool
    """Whether `copy=False` and `map_file` map, instead of reading."""
    threads: bool


def environment() -> Environment:
    """What this runtime can do at this moment. It only looks, so it is safe to call anywhere."""
    if not IN_PYODIDE:
        return Environment("native", file_system=True, can_block=True, can_map=True, threads=True)
    runtime = _browser().runtime() if _HAS_JAVASCRIPT else "emscripten"
    can_block = can_suspend() or runtime == "worker"
    return Environment(runtime, has_file_system(), can_block, can_map=False, threads=False)


def require_javascript(purpose: str) -> None:
    """In Emscripten, call this before importing a module that reaches JavaScript."""
    if not _HAS_JAVASCRIPT:
        raise UnsupportedError(
            f"{purpose} needs Pyodide, and this is another Python for Emscripten, such as "
            "xeus-python. Give a local path or bytes, or switch to a Pyodide kernel."
        )


def has_file_system() -> bool:
    return not _HAS_JAVASCRIPT or bool(_browser().has_file_system())


def can_suspend() -> bool:
    """Whether `suspend` works on this stack. With JSPI, that depends on how Python was entered."""
    return _HAS_JAVASCRIPT and _browser().can_run_sync()


def suspend(awaitable: Awaitable[T]) -> T:
    """Let the event loop run until `awaitable` is done."""
    result: T = _browser().run_sync(awaitable)
    return result


def is_foreign(value: object) -> bool:
    """Whether `value` is a JavaScript object."""
    return _HAS_JAVASCRIPT and isinstance(value, _browser().JsProxy)


def page_url() -> str | None:
    """What relative URLs resolve against."""
    return _browser().page_url() if _HAS_JAVASCRIPT else None


def module_mounts() -> Any:
    """The Emscripten module's `MountedFiles` map, if there is one."""
    return _browser().module_mounts() if _HAS_JAVASCRIPT else None


def blob_at(url: str) -> Any:
    """The Blob that a `blob:` URL stands for, or None where it is to be read as other URLs are."""
    if not IN_PYODIDE:
        raise UnsupportedError(
            "A blob: URL works only inside the page that made it. Save the file, and open that."
        )
    require_javascript("Opening a blob: URL")
    return _browser().blob_at(url)


def source_behind(descriptor: int, label: str, meter: Meter) -> BlobSource | None:
    """What to read in place of an open file that only wraps a Blob.

    Read through its descriptor, a picked file that has since changed would end the interpreter.
    """
    if not _HAS_JAVASCRIPT or (js_blob := _browser().blob_behind(descriptor)) is None:
        return None
    from onnxfs._storage.browser.blob import BlobSource

    return BlobSource(label, js_blob, js_blob.size, meter)


def new_transport() -> Transport:
    if IN_PYODIDE:
        require_javascript("Opening a URL")
        from onnxfs._storage.browser.fetch import FetchTransport

        return FetchTransport()
    from onnxfs._storage.http.native import NativeTransport

    return NativeTransport()


def new_spool(label: str, meter: Meter) -> Spool:
    """Room outside Python's heap for a file that has to be downloaded whole."""
    if _HAS_JAVASCRIPT:
        from onnxfs._storage.browser.blob import BlobSpool

        return BlobSpool(label, meter)
    from onnxfs._storage.file_spool import FileSpool

    return FileSpool(label, meter)


def default_cache() -> Store:
    from onnxfs._storage.folder_store import FolderStore

    if folder := os.environ.get("ONNXFS_CACHE"):
        return FolderStore(folder)
    if not IN_PYODIDE:
        from platformdirs import user_cache_dir

        return FolderStore(user_cache_dir("onnxfs"))
    if not _HAS_JAVASCRIPT or _browser().runtime() == "node":
        return FolderStore("~/.cache/onnxfs")
    from onnxfs._storage.browser.cache_storage import BrowserStore

    return BrowserStore()


def _browser() -> Any:
    from onnxfs._storage.browser import host

    return host

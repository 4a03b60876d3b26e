"""The one place that asks which runtime this is.

Platform modules are imported on first use: Pyodide compiles each import from source.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, NamedTuple

from onnxfs._vocabulary.steps import T

if TYPE_CHECKING:
    from onnxfs._storage.cache import Store
    from onnxfs._storage.http.transport import Transport
    from onnxfs._storage.meter import Meter
    from onnxfs._storage.source import Source, Spool

IN_PYODIDE = sys.platform == "emscripten"
THREADS = 1 if IN_PYODIDE else min(os.cpu_count() or 1, 8)
"""How many threads are worth giving to one local read."""

CONNECTIONS = 6 if IN_PYODIDE else 12
"""Requests to have under way at once. A browser gives one HTTP/1.1 host no more than six."""

CAN_MAP = not IN_PYODIDE
"""Emscripten's mmap copies the whole range into the heap."""


class Environment(NamedTuple):
    """What this runtime can do."""

    runtime: str
    """`native`, or for Pyodide `node`, `worker` or `page`."""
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
    runtime = _browser().runtime()
    can_block = can_suspend() or runtime == "worker"
    return Environment(runtime, has_file_system(), can_block, can_map=False, threads=False)


def has_file_system() -> bool:
    return not IN_PYODIDE or bool(_browser().has_file_system())


def can_suspend() -> bool:
    """Whether `suspend` works on this stack. With JSPI, that depends on how Python was entered."""
    return IN_PYODIDE and _browser().can_run_sync()


def suspend(awaitable: Awaitable[T]) -> T:
    """Let the event loop run until `awaitable` is done."""
    result: T = _browser().run_sync(awaitable)
    return result


def is_foreign(value: object) -> bool:
    """Whether `value` is a JavaScript object."""
    return IN_PYODIDE and isinstance(value, _browser().JsProxy)


def page_url() -> str | None:
    """What relative URLs resolve against."""
    return _browser().page_url() if IN_PYODIDE else None


def module_mounts() -> Any:
    """The Emscripten module's `MountedFiles` map, if there is one."""
    return _browser().module_mounts() if IN_PYODIDE else None


def source_behind(descriptor: int, label: str, meter: Meter) -> Source | None:
    """What to read in place of an open file that only wraps a Blob.

    Read through its descriptor, a picked file that has since changed would end the interpreter.
    """
    if not IN_PYODIDE or (js_blob := _browser().blob_behind(descriptor)) is None:
        return None
    from onnxfs._storage.browser.blob import BlobSource

    return BlobSource(label, js_blob, js_blob.size, meter)


def new_transport() -> Transport:
    if IN_PYODIDE:
        from onnxfs._storage.browser.fetch import FetchTransport

        return FetchTransport()
    from onnxfs._storage.http.native import NativeTransport

    return NativeTransport()


def new_spool(label: str, meter: Meter) -> Spool:
    """Room outside Python's heap for a file that has to be downloaded whole."""
    if IN_PYODIDE:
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
    if _browser().runtime() == "node":
        return FolderStore("~/.cache/onnxfs")
    from onnxfs._storage.browser.cache_storage import BrowserStore

    return BrowserStore()


def _browser() -> Any:
    from onnxfs._storage.browser import host

    return host

"""Files in any store that fsspec knows, such as `s3://`."""

from __future__ import annotations

import posixpath
import re
from time import perf_counter
from typing import Any, NamedTuple

from onnxfs._base import platform
from onnxfs._base.cancellation import checkpoint
from onnxfs._base.limits import KIB, MIB
from onnxfs._base.locks import cached_property
from onnxfs._base.messages import changed, nearest, quote, without_secrets
from onnxfs._base.meter import Meter
from onnxfs._base.optional import require
from onnxfs._base.ranges import Piece, cut, extent, runs
from onnxfs._base.waiting import together
from onnxfs._io.remote.http.address import refuse_encoded_escape
from onnxfs._io.remote.link import Link
from onnxfs._io.remote.origin import Origin, OutageError, Selectors
from onnxfs._io.remote.pickling import PickleGuard
from onnxfs.errors import (
    ContainmentError,
    Error,
    MissingDataError,
    MissingPackageError,
    TransportError,
    UnsupportedError,
)

_STEP = 8 * MIB
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "updated", "created", "CRC")
_DRIVERS = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
_OUTAGE = re.compile(r"Connect(ion|or)Error|Timeout")
"""Each store's client has errors of its own, which have only their names in common."""

_LOGIN = re.compile(r"\b(?!abfss?:)\w+://[^/]*@")
"""In Azure's URLs, what stands before the `@` is a container."""


class Folder(NamedTuple):
    """A directory in a store. In a chained URL, the first link that has a path gives it."""

    url: str

    @classmethod
    def holding(cls, url: str) -> tuple[Folder, str]:
        """The folder of a file, and the file's name."""
        before, path, after = _around_path(url)
        folder, _, name = path.rpartition("/")
        return cls(before + folder + after), name

    def join(self, path: str) -> str:
        if "::" in path or "?" in path:
            raise ContainmentError("fsspec would read the location as more than a path.")
        refuse_encoded_escape(path)
        before, folder, after = _around_path(self.url)
        return before + posixpath.join(folder, path) + after


def _around_path(url: str) -> tuple[str, str, str]:
    schemes, slashes, rest = url.partition("://")
    path, chain, links = rest.partition("::")
    return schemes + slashes, path, chain + links


class StoreSource(Origin):
    """Stores have no common conditional read, so the version is checked after each batch."""

    def __init__(self, url: str, meter: Meter) -> None:
        super().__init__(without_secrets(url), -1, meter)
        self.link = Link()
        self._url = url
        query = "&".join(link.partition("?")[2] for link in url.split("::"))
        has_login = bool(_LOGIN.search(url))
        self._pickle_guard = PickleGuard.of(self.label, has_login=has_login, query=query)
        self._identity: tuple[str, ...] | None = None
        self._fails_fast = False

    def __reduce__(self) -> tuple[Any, ...]:
        pin = {"size": self.size, "_identity": self._identity}
        return _restore, (self._pickle_guard, self._url, self.meter), pin

    @property
    def pinned(self) -> bool:
        return self._identity is not None

    @property
    def version(self) -> str | None:
        return repr((self._url, self.size, self._identity)) if self._identity else None

    @property
    def selectors(self) -> Selectors:
        return Selectors("" if self._url == self.label else self._url)

    def set_fail_fast(self, fails_fast: bool) -> None:
        self._fails_fast = fails_fast

    async def open_stream(self, start: int, stop: int | None) -> None:
        if not self.pinned:
            await self.confirm()

    async def confirm(self) -> None:
        store, path = self._store
        store.invalidate_cache(path)
        started = perf_counter()
        info = self._call("info")
        self.link.replied(perf_counter() - started)
        identity = tuple(str(info[key]) for key in _VERSION_KEYS if key in info)
        if info["type"] != "file":
            message = f"{quote(self.label)} is a directory. Name a file in it."
            raise MissingDataError(message, filename=self.label)
        if self.pinned and (identity, info["size"]) != (self._identity, self.size):
            raise changed(self.label)
        self.size, self._identity = info["size"], identity

    async def read(self, pieces: list[Piece]) -> None:
        batches = runs(cut(pieces, _STEP), 64 * KIB, _STEP)
        # Only the asynchronous implementations are known to be safe on several threads.
        width = self.link.connections if self._store[0].async_impl else 1
        try:
            await together([self._read_run(run) for run in batches], width)
        except TransportError:
            await self.confirm()
            raise
        await self.confirm()

    @cached_property
    def _store(self) -> tuple[Any, str]:
        try:
            fsspec = require("fsspec", f"Opening {quote(self.label)}")
            store, path = fsspec.url_to_fs(self._url)
        except (ImportError, ValueError) as error:
            raise self._no_driver(error) from None
        except Exception as error:  # An archive is opened here, and a server logged in to.
            raise self._translate(error) from None
        return store, path

    def _no_driver(self, error: Exception) -> Error:
        scheme, subject = self.label.partition("://")[0], f"{quote(self.label)} cannot be opened"
        if meant := nearest(scheme.lower(), ("https", "http")):
            return UnsupportedError(
                f"{subject}: there is no such scheme.",
                remedy=f"Did you mean {meant}://?",
                cause="unknown-scheme",
            )
        if package := isinstance(error, ImportError) and _DRIVERS.get(scheme):
            install = "" if platform.IN_EMSCRIPTEN else f"Run `pip install {package}`. "
            return MissingPackageError(
                f"{subject} without the fsspec and {package} packages.",
                remedy=f"{install}A public or presigned https:// link needs neither.",
                cause="missing-package",
                details={"package": package},
            )
        if isinstance(error, MissingPackageError):
            return error
        return UnsupportedError(f"{subject}: {str(error).replace(self._url, self.label)}")

    async def _read_run(self, run: list[Piece]) -> None:
        start, stop = extent(run)
        started = perf_counter()
        data = memoryview(self._call("cat_file", start=start, end=stop))
        self.link.transferred(len(data), perf_counter() - started)
        if len(data) != stop - start:
            raise changed(self.label)
        for offset, target in run:
            target[:] = data[offset - start : offset - start + len(target)]
        self._account(start, stop - start, requests=0)

    def _call(self, method: str, **options: int) -> Any:
        checkpoint()
        store, path = self._store
        self.meter.count(1, 0)
        try:
            return getattr(store, method)(path, **options)
        except Exception as error:
            raise self._translate(error) from None

    def _translate(self, error: Exception) -> Error:
        """Without the store's own words, which may quote a secret."""
        if not isinstance(error, FileNotFoundError):
            is_down = any(_OUTAGE.search(kind.__name__) for kind in type(error).__mro__)
            return (OutageError if is_down and self._fails_fast else TransportError)(
                f"{quote(self.label)} failed ({type(error).__name__}). "
                "Check the store's credentials and endpoint."
            )
        if self.pinned:
            return changed(self.label)
        message = f"{quote(self.label)} was not found."
        return MissingDataError(
            message, remedy="Check the URL.", cause="not-found", filename=self.label
        )


def _restore(guard: PickleGuard, url: str, meter: Meter) -> StoreSource:
    source = StoreSource(url, meter)
    source._pickle_guard = guard
    return source

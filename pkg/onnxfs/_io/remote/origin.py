"""The contract of everything that is read across a network."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeAlias

from onnxfs._io.remote.link import Link
from onnxfs._io.source import Source
from onnxfs.errors import TransportError

Guard: TypeAlias = Callable[[Source, bool], Awaitable[None]]
"""Sees a whole-file download grow, and whether the host gave its length. Raises to end it."""


class OutageError(TransportError):
    """The host is down, as opposed to refusing. Raised only while failing fast."""


class Selectors(NamedTuple):
    """What besides its label chooses a file. Either may hold a secret."""

    query: str = ""
    headers: str = ""


class Origin(Source):
    """A source whose reads cost round trips."""

    link: Link
    guard: Guard | None = None
    is_labelled_html = False
    may_be_compressed = False
    """Whether CORS could be hiding that the size is that of a compressed body."""

    @property
    @abstractmethod
    def version(self) -> str | None:
        """Names this file at its pinned version, or None if the host does not tell."""

    @property
    def cache_key(self) -> str | None:
        """`version`, unless the host forbids keeping the file."""
        return self.version

    @property
    def modified(self) -> int | None:
        """The file's date in seconds, if the host gives one."""
        return None

    @property
    def is_local(self) -> bool:
        """Whether the whole file has been downloaded, so that reads are free."""
        return False

    async def pin(self) -> None:
        """Learn size and identity as cheaply as can be."""
        await self.open_stream(0, 1)

    async def is_newer_than(self, model: Origin) -> bool:
        """Whether the host shows that this file was published after `model` was pinned."""
        return False

    async def cache_group(self) -> str | None:
        """Where the cache keeps the pinned version, or None if it must not."""
        from onnxfs._io.cache.store import digest

        return digest(key) if (key := self.cache_key) else None

    @property
    def selectors(self) -> Selectors:
        return Selectors()

    def set_fail_fast(self, fails_fast: bool) -> None:
        """While this is set, pinning soon gives up on a host that is down, with `OutageError`."""

    async def pin_download(self, size: int, is_held: Callable[[str], bool]) -> None:
        """For a file that comes only whole: pin it unread, if its version is one that is held."""

    async def connect(self) -> None:
        """Have the host show that it has the pinned version, if it has not been asked yet."""

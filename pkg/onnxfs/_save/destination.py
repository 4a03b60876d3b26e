"""The contract of everything that a model is saved into."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Literal, Protocol, TypeAlias

from onnxfs._io.source import Source

Kind: TypeAlias = Literal["absent", "file", "other"]


class Sink(Protocol):
    """A new file, written from front to back."""

    block_size: int
    """How much to write at a time."""

    async def write(self, data: memoryview) -> None:
        """Append `data`, which the caller may then reuse."""

    async def finish(self) -> None:
        """Complete the file, or raise if it could not be stored."""


class Destination(ABC):
    """One folder, while one model is saved into it. Whatever fails raises `OSError`."""

    @abstractmethod
    async def lock(self, key: str) -> None:
        """Wait until no other save holds `key` here, and hold it until `close`."""

    @abstractmethod
    async def names(self) -> list[str]:
        """What the folder holds."""

    @abstractmethod
    async def neighbours(self) -> list[str]:
        """The files that may be models, here and in the folders above: `a`, `../b` and so on."""

    @abstractmethod
    async def kind(self, name: str) -> Kind:
        """What has this name. A link counts as a file, since it is the link that is replaced."""

    @abstractmethod
    async def open(self, path: str) -> Source | None:
        """The file that a name or a neighbour leads to, if there is one. The caller closes it."""

    @abstractmethod
    def names_at(self, path: str) -> set[str]:
        """The names in this folder that a path from here ends at, before and after any link."""

    def names_of(self, source: Source) -> set[str]:
        """The names in this folder that an opened file was reached by, as far as can be told."""
        return set()

    def check_writable(self, name: str) -> None:
        """Raise if a file is protected from change, as far as can be told."""

    @abstractmethod
    async def create(self, name: str, size: int, like: Sequence[str]) -> Sink:
        """Start a file under an unused name. One file is written at a time.

        It is open only to those who may use all the files at the paths `like`.
        """

    @abstractmethod
    async def rename(self, name: str, new_name: str) -> None:
        """Put a file in the place of whatever has `new_name`, in one step."""

    @abstractmethod
    async def remove(self, name: str) -> None:
        """Remove a file, if it is there."""

    @abstractmethod
    async def close(self, temporary: Collection[str]) -> None:
        """Drop any unfinished file, try to remove `temporary`, and unlock, even if cancelled."""

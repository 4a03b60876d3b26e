"""The contract of the places where the cache can be kept."""

from hashlib import sha256
from typing import NamedTuple, Protocol

LAYOUT = "v1"
"""Names the folder or browser cache. A change of layout takes a new name."""


class Stored(NamedTuple):
    """One group, as eviction sees it."""

    last_used: float
    group: str
    names: list[str]


class Store(Protocol):
    """Named byte strings in groups. Any failure is an `OSError`."""

    async def open_group(self, group: str) -> list[str]:
        """The names in a group, which counts as using it."""

    async def names(self, group: str) -> list[str]:
        """The same, without counting as a use."""

    async def get(self, group: str, name: str) -> bytes | memoryview: ...

    async def put(self, group: str, name: str, data: bytes | memoryview) -> None:
        """Store all of `data`, or nothing."""

    async def discard(self, group: str, name: str) -> None: ...

    async def groups(self) -> list[Stored]: ...

    async def remove(self, group: str) -> None: ...


def digest(text: str) -> str:
    """A name for something that may hold a secret."""
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]

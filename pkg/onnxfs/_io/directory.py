"""The contract of everything that holds a model's external data."""

from __future__ import annotations

from abc import ABC, abstractmethod

from onnxfs._io.source import Source


class Directory(ABC):
    """Turns a location into a source that lies inside it."""

    @abstractmethod
    async def open(self, path: str) -> Source:
        """The file at `path`, which has passed `contain`. It makes no network request."""

    def finish(self) -> None:
        """Note that the model's files are open, and check that they belong together."""

    def close(self) -> None:
        """Release what is held."""

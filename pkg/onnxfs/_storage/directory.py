"""The contract of everything that holds a model's external data."""

from __future__ import annotations

from abc import ABC, abstractmethod

from onnxfs._storage.source import Source
from onnxfs._vocabulary.steps import Plan


class Directory(ABC):
    """Turns a location into a source that lies inside it."""

    @abstractmethod
    def open(self, path: str) -> Plan[Source]:
        """The file at `path`, which has passed `contain`. It makes no network request."""

    def seal(self) -> None:  # noqa: B027
        """Note that the model's files are open, and check that they belong together."""

    def close(self) -> None:  # noqa: B027
        """Release what is held."""

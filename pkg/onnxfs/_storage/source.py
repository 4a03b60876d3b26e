"""The contract of everything that bytes are read from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Protocol

from onnxfs._storage.meter import Meter
from onnxfs._vocabulary.errors import quote
from onnxfs._vocabulary.limits import KIB
from onnxfs._vocabulary.ranges import Piece
from onnxfs._vocabulary.steps import Plan, ready


class Source(ABC):
    """One opened object with a size and an identity.

    Every read gives exactly the bytes of that object as it was when pinned, or fails. Callers
    keep within `size`. A local source is pinned from the start, a remote one by `expect`.
    """

    read_ahead = 4 * KIB
    """So few bytes that a read costs about the same without them."""

    path: str | None = None
    """Where another process would find it on disk."""

    def __init__(self, label: str, size: int, meter: Meter) -> None:
        self.label = label
        """Names the source in messages, so it never holds a secret."""
        self.size = size
        self.meter = meter

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"{quote(self.label)} cannot be pickled. Open it by path or URL.")

    @property
    def pinned(self) -> bool:
        """Whether size and identity are known."""
        return True

    @abstractmethod
    def read(self, pieces: list[Piece]) -> Plan[None]:
        """Fill each piece. They may come in any order, and overlap."""

    def peek(self, offset: int, length: int) -> Plan[bytes]:
        """A few bytes, which may be trusted only once `confirm` or `read` has passed."""
        buffer = memoryview(bytearray(length))
        yield from self.read([(offset, buffer)])
        return bytes(buffer)

    def expect(self, start: int, stop: int | None) -> Plan[None]:
        """Pin the source, and get ready for reads that go through this range in order.

        The range may reach past the end. Call `settle` afterwards, whatever happens.
        """
        return ready(None)

    def settle(self) -> None:  # noqa: B027
        """Give up what `expect` got ready."""

    def confirm(self) -> Plan[None]:
        """Raise `SourceChangedError` if the object is no longer as it was pinned."""
        return ready(None)

    def view(self, offset: int, length: int) -> memoryview | None:
        """These bytes, read-only and without a copy, where that is possible."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release what is held. Views stay valid."""

    def _account(self, offset: int, length: int, requests: int = 1) -> None:
        self.meter.count(requests, length)
        self.meter.arrived(self.label, self.size, offset, length)


class Spool(Protocol):
    """A file being written outside Python's heap."""

    def append(self, data: memoryview) -> None: ...

    def source(self) -> Source:
        """What has been written so far. The caller closes it."""

    def close(self) -> None: ...


def closed_error() -> ValueError:
    return ValueError("The model is closed. Read inside its `with` block, or open it again.")

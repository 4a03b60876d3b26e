"""The contract of everything that bytes are read from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from onnxfs._base.limits import KIB, MIB
from onnxfs._base.messages import quote
from onnxfs._base.meter import Meter
from onnxfs._base.ranges import Piece

if TYPE_CHECKING:
    from onnxfs._io.remote.source import RemoteSource

TO_THE_END = 1 << 44
"""The `stop` of a stream that will be read to the end of a file whose size is not yet known."""


class Source(ABC):
    """One opened object with a size and an identity.

    Every read gives exactly the bytes of that object as it was when pinned, or fails. Callers
    keep within `size`. A local source is pinned from the start, a remote one by its first stream.
    """

    read_ahead = 4 * KIB
    """So few bytes that a read costs about the same without them."""

    block_size = MIB
    """So many bytes that reading more at a time would be no faster."""

    concurrency = 1
    """How many such sources are worth reading at once. A local file brings its own threads."""

    is_in_memory = False
    """Whether it is the caller's own object, which can be edited without a trace."""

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

    @property
    def version(self) -> str | None:
        """Text that another file, or another version of this one, would not give. Or None."""
        return None

    @property
    def remote(self) -> RemoteSource | None:
        """The controls for what is fetched and kept, if reads cross a network."""
        return None

    @abstractmethod
    async def read(self, pieces: list[Piece]) -> None:
        """Fill each piece. They may come in any order, and overlap."""

    async def peek(self, offset: int, length: int) -> bytes:
        """A few bytes, which may be trusted only once `confirm` or `read` has passed."""
        buffer = memoryview(bytearray(length))
        await self.read([(offset, buffer)])
        return bytes(buffer)

    async def confirm(self) -> None:
        """Raise `SourceChangedError` if the object is no longer as it was pinned."""

    def streaming(self, start: int, stop: int | None = None) -> Stream:
        """Within this `async with`, reads that go through the range in order share their requests.

        Entering it pins the source. The range may reach past the end. With a `stop`, all of it is
        taken to be wanted, and may be fetched ahead of the reads.
        """
        return Stream(self, start, stop)

    async def open_stream(self, start: int, stop: int | None) -> None:
        """The start of `streaming`. It takes the place of any stream that is open."""

    def close_stream(self) -> None:
        """Close the response that `open_stream` began, if it has not been read to its end."""

    def view(self, offset: int, length: int) -> memoryview | None:
        """These bytes, read-only and without a copy, where that is possible."""
        return None

    def blob(self, offset: int, length: int) -> Any:
        """These bytes as a JavaScript Blob that has not been read, where that is possible."""
        return None

    def close(self) -> None:
        """Release what is held. Views stay valid."""

    def _account(self, offset: int, length: int, requests: int = 1) -> None:
        self.meter.count(requests, length)
        self.meter.arrived(self.label, self.size, offset, length)


class Stream:
    """The scope of `Source.streaming`."""

    def __init__(self, source: Source, start: int, stop: int | None) -> None:
        self._source = source
        self._range = start, stop

    async def __aenter__(self) -> None:
        try:
            await self._source.open_stream(*self._range)
        except BaseException:
            self._source.close_stream()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._source.close_stream()


def closed_error() -> ValueError:
    return ValueError("The model is closed. Read inside its `with` block, or open it again.")

"""What the rules of HTTP need from whatever moves the bytes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Protocol

from onnxfs._base.ranges import Piece
from onnxfs._base.settings import positive_setting
from onnxfs.errors import TransportError


def stall_timeout() -> float:
    """Seconds without a byte after which a request is given up."""
    return positive_setting("ONNXFS_TIMEOUT", 30)


def header_text(value: str | None) -> str | None:
    """Clients decode headers as Latin-1, but hosts send a redirect's target as UTF-8."""
    return value and value.encode("latin-1", "backslashreplace").decode("utf-8", "surrogateescape")


class NoReplyError(Exception):
    """No reply came, or not all of it. The message never holds a URL, which might be signed."""

    def __init__(
        self,
        reason: str,
        *,
        remedy: str = "",
        stalled: bool = False,
        is_final: bool = False,
        is_opaque: bool = False,
    ) -> None:
        super().__init__(reason)
        self.remedy = remedy
        self.stalled = stalled
        self.is_final = is_final
        """Whether a setting is at fault, so that trying again is of no use."""
        self.is_opaque = is_opaque
        """Whether a browser may have had a reply, and withheld it."""

    @classmethod
    def stall(cls) -> NoReplyError:
        reason = f"it timed out after {stall_timeout():g} s of silence."
        return cls(reason, remedy="ONNXFS_TIMEOUT sets that.", stalled=True)

    def of(self, label: str, kind: type[TransportError] = TransportError) -> TransportError:
        """The error to raise for a file, once trying has ended."""
        cause = "timeout" if self.stalled else "unreachable"
        return kind(f"{label} failed: {self}", remedy=self.remedy, cause=cause)


class Reply(Protocol):
    """A response whose body is still to be read."""

    status: int
    final_url: str
    """Where redirects ended, if the transport had to follow them itself. Otherwise empty."""
    hides_headers: bool
    """Whether CORS may have hidden headers that the host sent."""
    streams: bool
    """Whether the body comes as it is read. Otherwise it is all here, however long it is."""
    decodings: Collection[str]
    """The compressions that the transport undoes."""
    position: int
    """The file offset of the body's next byte. Set by whoever has checked the headers."""
    failure: NoReplyError | None
    """Why the body broke off, if it did not end as it should."""

    def header(self, name: str) -> str | None: ...

    async def fill(self, pieces: list[Piece]) -> None:
        """Advance through pieces that are in order, skipping between them, until the body ends."""

    def close(self) -> None:
        """Stop the request. After this no buffer is written to."""


class Transport(Protocol):
    async def get(self, url: str, headers: Mapping[str, str]) -> Reply:
        """Send one GET, or raise `NoReplyError`."""

    def close(self) -> None: ...

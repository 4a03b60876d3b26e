"""Everything a test can ask of a site. Faults are given as dicts of their fields."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args, get_origin


@dataclass(kw_only=True)
class Fault:
    """Strikes `times` requests (None: all) whose path ends in `path`, after sparing `skip`."""

    times: int | None = 1
    skip: int = 0
    path: str = ""

    def strikes(self, path: str) -> bool:
        if not path.endswith(self.path) or self.times == 0:
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.times is not None:
            self.times -= 1
        return True


@dataclass(kw_only=True)
class Fail(Fault):
    """Answer with this status, these headers and this body instead."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""


@dataclass(kw_only=True)
class Cut(Fault):
    """Close the connection after this many body bytes (None: before the headers)."""

    after: int | None = None


@dataclass(kw_only=True)
class Stall(Fault):
    """Go silent after this many body bytes (None: before the headers), by default for good."""

    after: int | None = None
    seconds: float | None = None


@dataclass(kw_only=True)
class Shift(Fault):
    """Under correct headers, serve the bytes `by` further on. Only ranges that start past 0 count.

    Zeros stand in for what lies outside the file.
    """

    by: int = 4


FAULTS = {"fail": Fail, "cut": Cut, "stall": Stall, "shift": Shift}


@dataclass(frozen=True)
class Behaviour:
    # The link. Each request waits one round trip; all connections share the bandwidth.
    latency_ms: float = 0
    mbit: float | None = None
    response_mbit: float | None = None  # The most that one response gets of it.
    max_connections: int | None = None  # 503 for a request beyond this many in flight.

    # Identity. If-Match, If-None-Match and If-Range are honoured against these.
    etag: Literal["strong", "weak", None] = "strong"
    last_modified: bool = True
    dated_now: bool = False  # Last-Modified is the time of the request.
    replicas: int = 1  # Each has its own ETags. They answer in turn.

    # "hidden" allows other origins but exposes no header, so neither ETag nor Content-Range.
    cors: Literal["open", "hidden", "off"] = "open"

    # Ranges.
    ignore_range: bool = False
    max_range: int | None = None  # Serve at most this much of a range, and say so.
    short_body: int = 0  # Drop this much from a range's body but not from its Content-Range.
    shift_range: int = 0  # Serve, and name, a range this far from the one asked for.
    multi_range: Literal["refuse", "whole"] = "refuse"
    refuse_head: bool = False

    # "negotiated" compresses only what is asked for without Range and with Accept-Encoding.
    # The others always do: "whole" ignores Range, "ranges" applies it to the compressed bytes.
    gzip: Literal["negotiated", "whole", "ranges", None] = None
    chunked: bool = False
    endless: bool = False  # Follow the body with zeros until the client leaves.
    headers: dict[str, str | None] = field(default_factory=dict)  # Set on files; None removes.

    fail: Fail | None = None
    cut: Cut | None = None
    stall: Stall | None = None
    shift: Shift | None = None

    # Access.
    token: str | None = None  # 401 without "Authorization: Bearer <token>".
    query: str | None = None  # 403 without these query parameters, such as "sig=secret".

    # "relative" is a 307 within the origin and "signed" a 302 to the other one. "by-size" is
    # signed from `large_file` bytes up and relative below, like Hugging Face.
    redirect: Literal["relative", "signed", "by-size", "loop", None] = None
    large_file: int = 1 << 20
    signed_seconds: float | None = None
    signed_uses: int | None = None
    signed_one_range: bool = False

    # With hub="owner/repo", files are at /owner/repo/resolve/<revision or commit>/<path>. They
    # come from the subfolder named after the commit if there is one, else from the folder itself.
    hub: str | None = None
    revisions: dict[str, str] = field(default_factory=lambda: {"main": "a" * 40})

    def __post_init__(self) -> None:
        for name, kind in Behaviour.__annotations__.items():
            if get_origin(kind) is Literal and getattr(self, name) not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}")

    def updated(self, changes: dict[str, Any]) -> Self:
        faults = {
            name: kind(**changes[name])
            for name, kind in FAULTS.items()
            if changes.get(name) is not None
        }
        return replace(self, **changes | faults)

"""Keeps tokens, passwords and signatures out of pickles, unless the caller asks for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

from onnxfs._base.messages import quote

# A secret can go under any name, so only names that are known to hold none are let through.
_PUBLIC_HEADERS = {"accept", "accept-language", "cache-control", "user-agent"}
_PUBLIC_PARAMETERS = {
    *("", "alt", "dl", "download", "format", "inline", "raw"),
    *("generation", "ref", "ref_type", "rev", "revision", "v", "version", "versionid"),
}

_is_allowed = ContextVar("pickle_secrets", default=False)


@contextmanager
def pickle_secrets() -> Iterator[None]:
    """Within this block, a pickled model or tensor holds the secrets that it was opened with.

    These are `headers=`, and the login and query of a URL. Guard such a pickle as you would the
    token. A copy that is loaded from it can be pickled again, as a cluster's scheduler needs.
    """
    previous = _is_allowed.set(True)
    try:
        yield
    finally:
        _is_allowed.reset(previous)


class PickleGuard(NamedTuple):
    """Pickled ahead of a source's secrets, so that it can refuse before any of them is written."""

    label: str
    secret: str | None
    """Which kind the source holds. None if it holds none, or if pickling it has been allowed."""

    @classmethod
    def of(cls, label: str, *, has_login: bool, query: str, headers: Iterable[str] = ()) -> Self:
        parameters = {part.partition("=")[0].lower() for part in query.split("&")}
        if has_login:
            return cls(label, "the login in its URL")
        if parameters - _PUBLIC_PARAMETERS:
            return cls(label, "the query of its URL")
        return cls(label, "headers=" if set(headers) - _PUBLIC_HEADERS else None)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy stays in this process.

    def __reduce__(self) -> tuple[Any, ...]:
        if self.secret and not _is_allowed.get():
            raise TypeError(
                f"A pickle of {quote(self.label)} would hold {self.secret}, which may be a secret. "
                "To allow that, pickle or compute inside `with onnxfs.pickle_secrets():`."
            )
        return PickleGuard, (self.label, None)

"""Signed URLs as a CDN has them: for one path, and perhaps one range or a short while."""

import secrets
import threading
import time
from dataclasses import dataclass, field

from tests.support.server.behaviour import Behaviour
from tests.support.server.traffic import Request


@dataclass
class Grant:
    path: str
    range: str | None
    issued: float = field(default_factory=time.monotonic)
    uses: int = 0


class Signer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._grants: dict[str, Grant] = {}

    def sign(self, path: str, range_header: str | None) -> str:
        """The query that opens `path`."""
        query = f"Signature={secrets.token_hex(8)}&Key-Pair-Id=test"
        self._grants[query] = Grant(path, range_header)
        return query

    def expire(self) -> None:
        self._grants.clear()

    def admits(self, request: Request, behaviour: Behaviour) -> bool:
        grant = self._grants.get(request.query)
        if grant is None or grant.path != request.path:
            return False
        if behaviour.signed_one_range and grant.range not in (None, request.range):
            return False
        lifetime = behaviour.signed_seconds
        if lifetime is not None and time.monotonic() - grant.issued > lifetime:
            return False
        with self._lock:
            grant.uses += 1
            return behaviour.signed_uses is None or grant.uses <= behaviour.signed_uses

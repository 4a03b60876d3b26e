"""The record of what a site was asked and what it sent."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Request:
    method: str
    path: str  # As sent, still percent-encoded.
    query: str
    headers: dict[str, str]  # Names in lower case.
    range: str | None
    origin: str  # Which of the site's two origins was asked.
    connection: int  # The client's port.
    number: int = 0  # Its place in the log.
    others: int = 0  # How many requests were in flight when it came.
    status: int | None = None
    sent: int = 0  # Body bytes, counted just before they go, so never behind the client.
    started: float = field(default_factory=time.monotonic)
    finished: float | None = None


class Traffic:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._requests: list[Request] = []
        self._active = self._peak = 0

    @contextmanager
    def track(self, request: Request) -> Iterator[None]:
        with self._changed:
            request.number, request.others = len(self._requests), self._active
            self._requests.append(request)
            self._active += 1
            self._peak = max(self._peak, self._active)
        try:
            yield
        finally:
            with self._changed:
                request.finished = time.monotonic()
                self._active -= 1
                self._changed.notify_all()

    def reset(self) -> None:
        with self._changed:
            self._requests = []
            self._peak = 0

    def wait_idle(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._active, timeout)

    def snapshot(self) -> dict[str, Any]:
        with self._changed:
            requests = [vars(request).copy() for request in self._requests]
            return {"requests": requests, "active": self._active, "peak": self._peak}

"""One simulated wire, on which the responses of a site take turns."""

import threading
import time

# How far a sender that woke late may catch up. Without it, oversleeping would lower the rate.
CATCH_UP_SECONDS = 0.02
TURN_SECONDS = 0.002


def sleep_until(moment: float) -> None:
    if (delay := moment - time.monotonic()) > 0:
        time.sleep(delay)


def turn_size(mbit: float | None) -> int:
    """How many bytes to send at a time."""
    return max(int(mbit * 1e6 / 8 * TURN_SECONDS), 256) if mbit else 1 << 20


class Link:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._free_at = 0.0

    def carry(self, size: int, mbit: float, ready_at: float) -> None:
        """Wait until `size` bytes, which could not leave before `ready_at`, have crossed."""
        with self._lock:
            start = max(self._free_at, ready_at, time.monotonic() - CATCH_UP_SECONDS)
            arrival = self._free_at = start + size * 8 / (mbit * 1e6)
        sleep_until(arrival)

"""Finds bytes that would look different if a host shifted them. No I/O."""

from __future__ import annotations

import numpy as np

OVERLAP = 128
"""How many bytes two neighbouring parts both bring."""


def is_distinctive(window: bytes) -> bool:
    """Whether any shift of up to half its length would change it. Not so for a run of zeros."""
    return _period(window) is None


class DistinctiveSearch:
    """Looks through bytes, given in order, for a distinctive window of `OVERLAP` of them."""

    def __init__(self) -> None:
        self._carried = b""
        self._reached = 0

    def feed(self, offset: int, data: bytes) -> tuple[int, bytes] | None:
        """The offset and bytes of the first such window, once there is one."""
        if offset == self._reached:
            offset, data = offset - len(self._carried), self._carried + data
        self._carried, self._reached = data[-OVERLAP:], offset + len(data)
        if len(data) < OVERLAP:
            return None
        if (period := _period(data[:OVERLAP])) is None:
            return offset, data[:OVERLAP]
        values = np.frombuffer(data, np.uint8)
        breaks = values[period:] != values[:-period]
        if not breaks.any():
            return None
        # A window that ends in the first byte to break one period has no other either.
        start = int(breaks.argmax()) + period + 1 - OVERLAP
        return offset + start, data[start : start + OVERLAP]


def _period(window: bytes) -> int | None:
    shifts = range(1, len(window) // 2 + 1)
    return next((shift for shift in shifts if window[shift:] == window[:-shift]), None)

"""Picks up the chain of fields in the middle of a graph. What it finds is only a guess."""

from __future__ import annotations

import re

from onnxfs._format.canonical import HEAD
from onnxfs._format.scanner import Scanner
from onnxfs._format.wire import read_header, read_varint

_INITIALIZER = re.compile(rb"\x2a[\x80-\xff]{0,4}[\x00-\x7f]" + HEAD.pattern)


class GraphScanner(Scanner):
    """Starts at a field of the main graph that another scanner is in."""

    def __init__(self, other: Scanner, position: int) -> None:
        super().__init__(other.size)
        self.position = position
        self.needed = min(self.needed, self.size - position)
        self._open = other._open[:2]


def find_initializer(data: bytes) -> int | None:
    """Where the first initializer starts whose name and values fill its length exactly."""
    for match in _INITIALIZER.finditer(data):
        try:
            length, body = read_varint(data, match.start() + 1)
            after_name = match.end() + match[2][0]
            if read_header(data, after_name)[2] == body + length:
                return match.start()
        except (IndexError, ValueError):
            continue
    return None

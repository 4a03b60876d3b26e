"""Finds the structure of a model in the bytes it is fed. It asks for bytes, and never reads."""

from __future__ import annotations

from typing import NamedTuple

from onnxfs._base.limits import (
    BYTES_PER_RUN,
    MAX_DEPTH,
    MAX_FIELDS,
    MAX_RUNS,
    MAX_STRUCTURE,
    MAX_TENSORS,
    MAX_TEXT,
    MIB,
)
from onnxfs._base.ranges import Span
from onnxfs._format.canonical import HEAD
from onnxfs._format.outline import Outline
from onnxfs._format.schema import DESCRIPTIVE, LINKS, AttributeTag, GraphTag
from onnxfs._format.wire import (
    GROUP_END,
    GROUP_START,
    LONGEST_HEADER,
    SHORT,
    malformed,
    read_header,
    skip_repeats,
    too_deep,
    too_many_tensors,
)
from onnxfs.errors import FormatError, LimitError, TruncatedError

_GROUP = "group"
_LIST = "list"
"""An attribute with a list of values. It all has to be held, so there is no need to look at it."""


class Hole(NamedTuple):
    """A long value that the scanner stepped over."""

    start: int
    stop: int
    is_weight: bool
    """Whether it belongs to an initializer of the main graph."""


class Scanner:
    """Feed it at least `needed` bytes from `position`, until it needs none.

    The outline is the same however the bytes are cut up, and however many extra are fed.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.position = 0
        self.needed = min(size, LONGEST_HEADER)
        self.holes: list[Hole] = []
        # The messages we are inside, outermost first: kind, end, and the tag that opened it.
        self._open: list[tuple[str, int, int]] = [("Model", size, 0)]
        self._starts = [0]
        self._segments: list[bytes] = []
        self._unfinished: list[bytes] = []
        self._graph_spans: dict[int, list[Span]] = {}
        self._held = self._runs = self._repeats = self._initializers = 0

    def feed(self, data: bytes) -> None:
        """Advance through `data`, which starts at `position`."""
        try:
            self._advance(data)
        except IndexError:
            raise self._overrun(self.size + 1) from None
        if self._runs + self._repeats > MAX_FIELDS:
            raise LimitError(f"it has more than {MAX_FIELDS:,} fields")
        if self._runs > MAX_RUNS + self.position // BYTES_PER_RUN:
            raise LimitError(f"it has more than {MAX_RUNS:,} tiny fields of changing kinds")
        if self._initializers > MAX_TENSORS:
            raise too_many_tensors()
        if self._held > MAX_STRUCTURE:
            raise LimitError(f"its structure takes more than {MAX_STRUCTURE // MIB} MiB")

    def outline(self) -> Outline:
        """The result, once nothing more is needed."""
        segments = [*self._segments, b"".join(self._unfinished)]
        return Outline(self.size, self._starts, segments, self._graph_spans)

    def _advance(self, data: bytes) -> None:
        # Positions are relative to `data`. Bytes from `kept` to `position` are structure.
        base, available, messages = self.position, len(data), self._open
        last_header = available if base + available >= self.size else available - LONGEST_HEADER
        position = kept = needed = runs = 0
        while messages:
            kind, end, _ = messages[-1]
            end -= base
            if position == end:
                if messages.pop()[0] == _GROUP:
                    raise malformed("a group does not end")
                continue
            if position > last_header:
                needed = min(LONGEST_HEADER, self.size - base - position)
                break
            if kind == _LIST:
                position = min(end, available)
                continue
            head = position
            tag, body, position = read_header(data, head)
            if position > end:
                raise self._overrun(base + position)
            link = None
            is_long = position - body > SHORT
            if kind == "Model" or (is_long and kind != _GROUP):
                link = LINKS[kind].get(tag)
            repeats = 0
            runs += 1
            if link:
                pass
            elif kind == "Attribute" and tag in AttributeTag.LISTS:
                messages[-1], position = (_LIST, base + end, tag), body
            elif is_long and kind != _GROUP and tag not in DESCRIPTIVE[kind]:
                self._step_over(data[kept:body], base + body, base + position)
                kept = position
            elif position - body > MAX_TEXT:
                raise LimitError(f"a name or description takes more than {MAX_TEXT // MIB} MiB")
            elif position > available:
                position, needed = head, position - head
                break
            elif tag & 7 in (GROUP_START, GROUP_END):
                self._mark_group(tag, base + end)
                continue
            elif position < last_header and data[position] == tag <= 0x7F:
                position, repeats = skip_repeats(data, position, min(end, available))
                self._repeats += repeats
            if len(messages) == 2 and kind == "Graph":
                self._index(tag, base + head, base + position, 1 + repeats)
            if link:
                self._enter(link.kind, base + position, tag)
                start = body
                # Of an ordinary tensor, only what comes after the name needs looking at.
                if link.kind == "Tensor" and (named := HEAD.match(data, body)):
                    start = named.end() + named[2][0]
                position = start if start <= available else body
        if kept < position:
            self._unfinished.append(data[kept:position])
            self._held += position - kept
        self._runs += runs
        self.position, self.needed = base + position, needed

    def _enter(self, kind: str, end: int, tag: int) -> None:
        if len(self._open) > MAX_DEPTH:
            raise too_deep()
        self._open.append((kind, end, tag))

    def _mark_group(self, tag: int, end: int) -> None:
        if tag & 7 == GROUP_START:
            self._enter(_GROUP, end, tag)
        elif self._open.pop() != (_GROUP, end, tag - 1):
            raise malformed("a group ends that was not begun")

    def _step_over(self, structure: bytes, start: int, stop: int) -> None:
        self._held += len(structure)
        if self._unfinished:
            structure = b"".join([*self._unfinished, structure])
            self._unfinished.clear()
        self._segments.append(structure)
        self._starts.append(stop)
        messages = self._open
        is_weight = len(messages) == 3 and messages[2][0] == "Tensor"
        self.holes.append(Hole(start, stop, is_weight))

    def _index(self, tag: int, start: int, stop: int, count: int) -> None:
        if tag == GraphTag.INITIALIZER:
            self._initializers += count
        spans = self._graph_spans.setdefault(tag, [])
        if spans and spans[-1][1] == start:
            start = spans.pop()[0]
        spans.append((start, stop))

    def _overrun(self, stop: int) -> FormatError:
        if len(self._open) > 1:
            return malformed("a field runs past the end of its message")
        return TruncatedError(
            f"it is truncated: it has {self.size:,} bytes and describes at least {stop:,}. "
            "Download or copy it again."
        )

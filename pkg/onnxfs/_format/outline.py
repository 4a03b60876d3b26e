"""A model file with its payloads left out."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping

from onnxfs._base.limits import MAX_ENTRIES
from onnxfs._base.ranges import Span
from onnxfs._format.wire import Field, split, too_many_fields


class Outline:
    """The structure of a model, at the positions it has in the file.

    Segments are held; between one and the next is a hole. A hole is always exactly the value of
    one long field, so every header, and every short or descriptive field, lies in one segment.
    """

    def __init__(
        self,
        size: int,
        starts: list[int],
        segments: list[bytes],
        graph_spans: Mapping[int, list[Span]],
    ) -> None:
        self.size = size
        self.graph_spans = graph_spans
        """Where the main graph keeps each kind of field, to reach one without passing the rest."""
        self._starts = starts
        self._segments = segments

    def segment_at(self, position: int) -> tuple[bytes, int]:
        """The held bytes around a position, and where they start."""
        index = bisect_right(self._starts, position) - 1
        return self._segments[index], self._starts[index]

    def fields(self, start: int, stop: int, wanted: Mapping[int, int]) -> list[Field]:
        """The wanted fields between two positions of one message."""
        return self.merged([(0, start, start, stop, None)], wanted)

    def merged(
        self, occurrences: Iterable[Field], wanted: Mapping[int, int], most: int = MAX_ENTRIES
    ) -> list[Field]:
        """The wanted fields of the one message that these occurrences of a field merge into."""
        found: list[Field] = []
        starts = self._starts
        for _, _, start, stop, _ in occurrences:
            at = start
            while at < stop:
                index = bisect_right(starts, at) - 1
                at = split(self._segments[index], starts[index], at, stop, wanted, found)
                if len(found) > most:
                    raise too_many_fields(most)
        return found

    def graph_fields(self, tag: int, mode: int, most: int = MAX_ENTRIES) -> list[Field]:
        """The main graph's fields with one tag."""
        parts = ((0, start, start, stop, None) for start, stop in self.graph_spans.get(tag, ()))
        return self.merged(parts, {tag: mode}, most)

    def parts(self, start: int, stop: int) -> Iterator[bytes | Span]:
        """A range of the file, as the bytes that are held and the spans that are not."""
        index = bisect_right(self._starts, start) - 1
        while start < stop:
            base = self._starts[index]
            if held := self._segments[index][start - base : stop - base]:
                yield held
                start += len(held)
            if start < stop:
                index += 1
                hole = start, min(stop, self._starts[index])
                yield hole
                start = hole[1]

    def mentions(self, word: bytes, start: int, stop: int) -> bool:
        """Whether `word` occurs in the held bytes of a range."""
        first = bisect_right(self._starts, start) - 1
        for index in range(first, bisect_right(self._starts, stop, first)):
            base = self._starts[index]
            if self._segments[index].find(word, max(start - base, 0), stop - base) >= 0:
                return True
        return False

"""A model file with its payloads left out."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence

from onnxfs._base.limits import MAX_ENTRIES, MAX_MESSAGES
from onnxfs._base.ranges import Span, union
from onnxfs._format.wire import SPAN, Field, read_header, split, too_many_fields


class Outline:
    """The structure of a model, at the positions it has in the file.

    Segments are held; between one and the next is a hole. A hole is always exactly the value of
    one long field, so every header, and every short or descriptive field, lies in one segment.

    The outline of a part of a model keeps those positions, so it reads from the same file. It
    hides the fields that the part lacks, and holds its new ones at positions past the file's end.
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
        self.omitted: list[Span] = []
        """Runs of the model's and the main graph's fields that this part of the model lacks."""
        self.appended: list[Field] = []
        """The main graph's fields that are not in the file. Only `graph_fields` finds them."""
        self._hidden: frozenset[int] = frozenset()
        self._starts = starts
        self._segments = segments

    def edited(self, dropped: Sequence[Field], added: Sequence[bytes]) -> Outline:
        """Without some fields of the model or main graph, and with whole new ones in the graph."""
        hidden = self._hidden.union(field[1] for field in dropped)
        start = position = max(self.size, self._starts[-1] + len(self._segments[-1])) + 1
        new: list[Field] = []
        for encoded in added:
            tag, body, stop = read_header(encoded, 0)
            new.append((tag, position, position + body, position + stop, None))
            position += stop
        spans = dict(self.graph_spans)
        for tag in {field[0] for field in (*dropped, *new)}:
            fields = (*self.graph_fields(tag, SPAN, MAX_MESSAGES), *new)
            spans[tag] = union((f[1], f[3]) for f in fields if f[0] == tag and f[1] not in hidden)
        part = Outline(self.size, [*self._starts, start], [*self._segments, b"".join(added)], spans)
        part.omitted = union([*self.omitted, *((f[1], f[3]) for f in dropped if f[1] < self.size)])
        part.appended = [field for field in (*self.appended, *new) if field[1] not in hidden]
        part._hidden = hidden
        return part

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
        if hidden := self._hidden:
            return [field for field in found if field[1] not in hidden]
        return found

    def graph_fields(self, tag: int, mode: int, most: int = MAX_ENTRIES) -> list[Field]:
        """The main graph's fields with one tag."""
        parts = ((0, start, start, stop, None) for start, stop in self.graph_spans.get(tag, ()))
        return self.merged(parts, {tag: mode}, most)

    def held(self, start: int, stop: int) -> bytes | None:
        """A range of the file, unless part of it was stepped over."""
        data, base = self.segment_at(start)
        return data[start - base : stop - base] if stop - base <= len(data) else None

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

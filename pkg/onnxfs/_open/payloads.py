"""The payloads that one pass over a model file has kept, as a source."""

from __future__ import annotations

from bisect import bisect_right

from onnxfs._base.memory import allocate
from onnxfs._base.ranges import Piece, Target, copy
from onnxfs._format.outline import Outline
from onnxfs._format.records import Record
from onnxfs._io.source import Source


class Payloads(Source):
    """Reads from what was kept, and anything else from the model file."""

    def __init__(self, model: Source, outline: Outline, kept: dict[int, Target]) -> None:
        super().__init__(model.label, model.size, model.meter)
        self._model = model
        self._outline = outline
        self._kept = kept
        self._starts = sorted(kept)

    def holds(self, record: Record) -> bool:
        """Whether a tensor can be had without reading the file."""
        if record.location is not None or record.fault:
            return False
        parts = (part for span in record.spans for part in self._outline.parts(*span))
        return all(isinstance(part, bytes) or part[0] in self._kept for part in parts)

    def take(self, record: Record) -> Target:
        """The stored bytes of a tensor that it `holds`, in a buffer that is now the caller's."""
        parts = [
            part if isinstance(part, bytes) else self._kept.pop(part[0])
            for span in record.spans
            for part in self._outline.parts(*span)
        ]
        if len(parts) == 1 and not isinstance(parts[0], bytes):
            return parts[0]
        stored, position = allocate(sum(map(len, parts))), 0
        for part in parts:
            copy(part, stored[position : position + len(part)])
            position += len(part)
        return stored

    def buffer_of(self, offset: int, length: int) -> Target | None:
        """The buffer that holds exactly this range, if there is one."""
        buffer = self._kept.get(offset)
        return buffer if buffer is not None and len(buffer) == length else None

    async def read(self, pieces: list[Piece]) -> None:
        rest: list[Piece] = []
        for offset, target in pieces:
            position = offset
            for part in self._outline.parts(offset, offset + len(target)):
                data = part if isinstance(part, bytes) else self._kept_between(*part)
                length = len(part) if isinstance(part, bytes) else part[1] - part[0]
                place = target[position - offset : position - offset + length]
                if data is None:
                    rest.append((position, place))
                else:
                    copy(data, place)
                position += length
        if rest:
            await self._model.read(rest)

    def _kept_between(self, start: int, stop: int) -> Target | None:
        index = bisect_right(self._starts, start) - 1
        first = self._starts[index] if index >= 0 else start
        buffer = self._kept.get(first)
        if buffer is None or stop > first + len(buffer):
            return None
        return buffer[start - first : stop - first]

"""Tells quickly which nodes a search for tensors can pass over.

Nothing here refuses anything: a damaged node is left to the general path, which says what is wrong.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onnxfs._format.outline import Outline
from onnxfs._format.schema import LINKS, AttributeTag, NodeTag
from onnxfs._format.wire import GROUP_END, GROUP_START, Field, read_header
from onnxfs.errors import FormatError

_SHORT_VALUES = {
    "Node": {NodeTag.INPUT, NodeTag.OUTPUT, NodeTag.NAME, NodeTag.OP_TYPE, NodeTag.DOMAIN},
    "Attribute": {AttributeTag.NAME, AttributeTag.STRING},
}
"""The commonest fields that have a one-byte tag and a length, and hold no message."""


def worth_entering(
    outline: Outline, nodes: Iterable[tuple[int, Field]]
) -> Iterator[tuple[int, Field]]:
    """Of numbered nodes, leaves out the sound ones that hold no tensor or graph: nearly all."""
    data, base, end = b"", 0, 0
    for node in nodes:
        _, _, start, stop, _ = node[1]
        if not base <= start < end:
            data, base = outline.segment_at(start)
            end = base + len(data)
        if stop > end or not _is_plain("Node", data, start - base, stop - base):
            yield node


def _is_plain(kind: str, data: bytes, position: int, stop: int) -> bool:
    """It builds nothing, and so is several times quicker than splitting the message."""
    common = _SHORT_VALUES[kind]
    try:
        while position < stop:
            if data[position] in common and (length := data[position + 1]) <= 0x7F:
                position += length + 2
                continue
            tag, body, position = read_header(data, position)
            if tag & 7 in (GROUP_START, GROUP_END):
                return False
            if tag in LINKS[kind] and not (
                kind == "Node" and _is_plain("Attribute", data, body, position)
            ):
                return False
    except (IndexError, FormatError):
        return False
    return position == stop

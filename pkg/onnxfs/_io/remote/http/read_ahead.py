"""The bytes that a split read brings before their reader has said where they go.

They are given back a chunk at a time. So while a model fills its arrays from here, the two together
take no more than the arrays will in the end.
"""

from __future__ import annotations

from onnxfs._base.limits import MIB
from onnxfs._base.ranges import Piece, copy
from onnxfs._io.remote.http.transfer import split_at
from onnxfs._io.transient import allocate_transient

_CHUNK = MIB


def allocate_chunks(start: int, stop: int) -> list[Piece]:
    return [(at, allocate_transient(min(_CHUNK, stop - at))) for at in range(start, stop, _CHUNK)]


def serve(chunks: list[Piece], pieces: list[Piece]) -> list[Piece]:
    """Fill pieces that are in order, drop the chunks that they pass, and return the rest."""
    while chunks and pieces:
        start, chunk = chunks[0]
        served, pieces = split_at(pieces, start + len(chunk))
        for offset, target in served:
            copy(chunk[offset - start :][: len(target)], target)
        if pieces:
            del chunks[0]
    return pieces

"""Memory for bytes that arrive before their reader has said where they go.

It lies outside Python's heap, and is given back a chunk at a time. So while a model fills its
arrays from here, the two together take no more than the arrays will in the end.
"""

from __future__ import annotations

from onnxfs._base import platform
from onnxfs._base.limits import MIB
from onnxfs._base.ranges import Piece, Target
from onnxfs._io.remote.http.transfer import split_at

_CHUNK = MIB


def allocate_chunks(start: int, stop: int) -> list[Piece]:
    return [(at, _allocate(min(_CHUNK, stop - at))) for at in range(start, stop, _CHUNK)]


def serve(chunks: list[Piece], pieces: list[Piece]) -> list[Piece]:
    """Fill pieces that are in order, drop the chunks that they pass, and return the rest."""
    while chunks and pieces:
        start, chunk = chunks[0]
        served, pieces = split_at(pieces, start + len(chunk))
        for offset, target in served:
            data = chunk[offset - start :][: len(target)]
            target[:] = data if isinstance(data, memoryview) else bytes(data)
        if pieces:
            del chunks[0]
    return pieces


def _allocate(size: int) -> Target:
    if platform.IN_EMSCRIPTEN:
        from onnxfs._io.browser.body import JsBuffer

        return JsBuffer.allocate(size)
    import mmap

    # Unlike the allocator's memory, a mapping is sure to go back to the system.
    return memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))

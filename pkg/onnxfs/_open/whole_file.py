"""Reading any one file whole, such as the tokenizer beside a model."""

from __future__ import annotations

from contextlib import closing
from io import BytesIO

from onnxfs._base.limits import MAX_BUFFER
from onnxfs._base.messages import quote
from onnxfs._io import mounts
from onnxfs._io.source import TO_THE_END, Source
from onnxfs._open.load import Request
from onnxfs._read.files import Files
from onnxfs.errors import LimitError


async def read_whole(request: Request) -> bytes:
    opener = request.opener
    with opener.meter.task():
        table = await mounts.table_of(request.files)
        place = await opener.whole_file(request.source, table)
        with closing(Files(place, opener, table)):
            source = place.source
            async with source.streaming(0, TO_THE_END):
                opener.meter.expect(source.size)
                data = await _read_all(source)
            # Where CORS hides that a body is compressed, only reading it shows the true size.
            return data if len(data) == source.size else await _read_all(source)


async def _read_all(source: Source) -> bytes:
    if source.size > MAX_BUFFER:
        raise LimitError(f"{quote(source.label)} has {source.size:,} bytes, too many to hold.")
    # Unlike a bytearray, this hands its buffer over as bytes without a copy.
    buffer = BytesIO(bytes(source.size))
    await source.read([(0, buffer.getbuffer())])
    return buffer.getvalue()

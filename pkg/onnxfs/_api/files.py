"""`read_bytes`."""

from __future__ import annotations

from collections.abc import Mapping

from onnxfs._api.arguments import FileSource, NamedFiles, Opening, PathOrUrl, ProgressOption
from onnxfs._base.driver import run, run_async
from onnxfs._open.whole_file import read_whole


def read_bytes(
    source: FileSource,
    *,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> bytes:
    """All of any one file, such as a tokenizer or a config. The arguments are those of `open`.

    A URL costs one request. With `cache=`, one request checks the version, and a second fetches
    the file unless it is held. A file that is held is also read when its host is down.

    Raises:
        MissingDataError: The file is not there.
        TransportError: Its host refused, or could not be reached.
        LimitError: It is too large for this runtime's memory.
    """
    opening = Opening(source, None, files, headers, cache, progress, file_system)
    return run(read_whole(opening.request()), "read_bytes_async")


async def read_bytes_async(
    source: FileSource,
    *,
    files: NamedFiles | None = None,
    headers: Mapping[str, str] | None = None,
    cache: bool | PathOrUrl = False,
    progress: ProgressOption = None,
    file_system: bool = True,
) -> bytes:
    """`read_bytes`, to be awaited: all of any one file."""
    opening = Opening(source, None, files, headers, cache, progress, file_system)
    return await run_async(read_whole(opening.request()))

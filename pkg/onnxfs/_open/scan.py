"""Reads a model's structure, stepping over its payloads."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress

from onnxfs._base.cancellation import checkpoint
from onnxfs._base.limits import MAX_PROTOBUF, MIB
from onnxfs._base.messages import invalid_model, quote
from onnxfs._format import wrong_file
from onnxfs._format.catalog import Catalog
from onnxfs._format.scanner import Scanner
from onnxfs._io.source import Source
from onnxfs.errors import FormatError, LimitError, TruncatedError

Fetch = Callable[[Scanner], Awaitable[bytes]]
"""Gets at least the bytes that a scanner needs next."""


async def scan(label: str, size: int, fetch: Fetch, finish: Fetch | None = None) -> Catalog:
    """The catalog of a model file. `finish` sees the scanner once it needs nothing more."""
    if not size:
        raise _not_a_model(label, "it is empty. Download or copy it again.")
    scanner = Scanner(size)
    head = b""
    try:
        while scanner.needed:
            data = await fetch(scanner)
            head = head or data[: wrong_file.HEAD_SIZE]
            scanner.feed(data)
        if finish:
            await finish(scanner)
        return Catalog(scanner.outline())
    except (FormatError, LimitError) as error:
        if not head:
            raise  # The source itself has refused, in its own words.
        cause = wrong_file.other_format(head)
        raise (_not_a_model(label, cause) if cause else invalid_model(label, error)) from None


async def scan_local(source: Source) -> Catalog:
    """For a source whose reads are cheap."""
    try:
        catalog = await scan(source.label, source.size, _read_ahead(source))
    except FormatError:
        await source.confirm()  # A file that was rewritten under us only looks damaged.
        raise
    await source.confirm()
    return catalog


async def guard_download(so_far: Source, _has_length: bool) -> None:
    """Stop the download of a model file as soon as it cannot be one."""
    if so_far.size > MAX_PROTOBUF:
        raise LimitError(f"{quote(so_far.label)} goes on past the 2 GiB that a model file can be.")
    with suppress(TruncatedError):
        await scan(so_far.label, so_far.size, _read_ahead(so_far))


def _read_ahead(source: Source) -> Fetch:
    """Reads more each time while the structure goes on, and starts small again after a payload."""
    window, previous_stop = source.read_ahead, 0

    async def fetch(scanner: Scanner) -> bytes:
        nonlocal window, previous_stop
        checkpoint()
        start = scanner.position
        if previous_stop > 0 and start < previous_stop + source.read_ahead // 2:
            window = min(2 * window, MIB)
        else:
            window = source.read_ahead
        previous_stop = min(start + max(window, scanner.needed), source.size)
        return await source.peek(start, previous_stop - start)

    return fetch


def _not_a_model(label: str, cause: str) -> FormatError:
    return FormatError(f"{quote(label)} is not an ONNX model: {cause}")

"""Reads a model's structure, stepping over its payloads."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from onnxfs._format import impostors
from onnxfs._format.catalog import Catalog
from onnxfs._format.scanner import Scanner
from onnxfs._storage.source import Source
from onnxfs._vocabulary.cancellation import checkpoint
from onnxfs._vocabulary.errors import Error, FormatError, LimitError, TruncatedError, quote
from onnxfs._vocabulary.limits import MAX_PROTOBUF, MIB
from onnxfs._vocabulary.steps import Plan

Fetch = Callable[[Scanner], Plan[bytes]]
"""Gets at least the bytes that a scanner needs next."""


def scan(source: Source, fetch: Fetch, finish: Fetch | None = None) -> Plan[Catalog]:
    """The catalog of a pinned source. `finish` sees the scanner once it needs nothing more."""
    if not source.size:
        raise _impostor(source, "it is empty. Download or copy it again.")
    scanner = Scanner(source.size)
    head = b""
    try:
        while scanner.needed:
            data = yield from fetch(scanner)
            head = head or data[: impostors.HEAD_SIZE]
            scanner.feed(data)
        if finish:
            yield from finish(scanner)
        return Catalog(scanner.outline())
    except (FormatError, LimitError) as error:
        if not head:
            raise  # The source itself has refused, in its own words.
        cause = impostors.other_format(head)
        raise (_impostor(source, cause) if cause else refusal(source, error)) from None


def scan_nearby(source: Source) -> Plan[Catalog]:
    """For a source whose reads are cheap."""
    try:
        catalog = yield from scan(source, _read_ahead(source))
    except FormatError:
        yield from source.confirm()  # A file that was rewritten under us only looks damaged.
        raise
    yield from source.confirm()
    return catalog


def guard_download(so_far: Source, _has_length: bool) -> Plan[None]:
    """Stop the download of a model file as soon as it cannot be one."""
    if so_far.size > MAX_PROTOBUF:
        raise LimitError(f"{quote(so_far.label)} goes on past the 2 GiB that a model file can be.")
    with suppress(TruncatedError):
        yield from scan(so_far, _read_ahead(so_far))


def _read_ahead(source: Source) -> Fetch:
    """Reads more each time while the structure goes on, and starts small again after a payload."""
    window, previous_stop = source.read_ahead, 0

    def fetch(scanner: Scanner) -> Plan[bytes]:
        nonlocal window, previous_stop
        checkpoint()
        start = scanner.position
        if previous_stop > 0 and start < previous_stop + source.read_ahead // 2:
            window = min(2 * window, MIB)
        else:
            window = source.read_ahead
        previous_stop = min(start + max(window, scanner.needed), source.size)
        return source.peek(start, previous_stop - start)

    return fetch


def _impostor(source: Source, cause: str) -> FormatError:
    return FormatError(f"{quote(source.label)} is not an ONNX model: {cause}")


def refusal(source: Source, error: Error) -> Error:
    """What is wrong with a model's structure, as a sentence about its file."""
    problem = "is past a limit" if isinstance(error, LimitError) else "is not a valid ONNX model"
    return error.about(f"{quote(source.label)} {problem}")

"""Opening a model, and loading its weights in one go."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._plans.files import Files
from onnxfs._plans.read import check_types, decode_all, read_arrays
from onnxfs._plans.scan import guard_download, refusal, scan_nearby
from onnxfs._storage import mounts
from onnxfs._storage.opener import Opener
from onnxfs._storage.remote import RemoteSource
from onnxfs._vocabulary.errors import Error, FormatError
from onnxfs._vocabulary.memory import Array
from onnxfs._vocabulary.steps import Plan


class Request(NamedTuple):
    """What the caller asked to open."""

    source: Any
    base: str | os.PathLike[str] | None
    files: Any
    opener: Opener


def open_model(request: Request) -> Plan[tuple[Catalog, Files]]:
    with request.opener.meter.task():
        return (yield from _open(request, _probe))


def load_weights(request: Request) -> Plan[dict[str, Array]]:
    """The main graph's initializers. A remote model file streams by once."""
    arrays: dict[Record, Array] = {}

    def sweep(source: RemoteSource) -> Plan[Catalog]:
        from onnxfs._plans.sweep import Sweep

        source.origin.guard = guard_download
        if (yield from source.is_partly_cached()):
            return (yield from _probe(source))  # What is lacking is then fetched concurrently.
        sweep = Sweep(source)
        try:
            catalog = yield from sweep.run()
        except FormatError:
            if not source.origin.may_be_compressed:
                raise
            # Only a short range shows whether the browser is inflating behind our back.
            return (yield from _probe(source))
        records = catalog.initializers.values()
        inline = [record for record in records if record.location is None and not record.fault]
        check_types(inline)
        arrays.update(decode_all({r: sweep.take(catalog.outline, r.spans) for r in inline}))
        return catalog

    with request.opener.meter.task():
        catalog, files = yield from _open(request, sweep)
        try:
            records = catalog.initializers
            unread = [record for record in records.values() if record not in arrays]
            values = yield from read_arrays(files, unread, copy=True)
        finally:
            files.close()
    arrays.update(zip(unread, values, strict=True))
    return {name: arrays[record] for name, record in records.items()}


def _probe(source: RemoteSource) -> Plan[Catalog]:
    from onnxfs._plans.probe import scan_remote

    return scan_remote(source)


def _open(
    request: Request, scan_remote: Callable[[RemoteSource], Plan[Catalog]]
) -> Plan[tuple[Catalog, Files]]:
    opener = request.opener
    table = yield from mounts.table_of(request.files)
    files = Files((yield from opener.model(request.source, table)), opener, table)
    try:
        model = files.model
        scan = scan_remote(model) if isinstance(model, RemoteSource) else scan_nearby(model)
        catalog = yield from scan
        try:
            external = catalog.external_records()
        except Error as error:
            raise refusal(model, error) from None
        base = None if request.base is None else opener.directory(request.base)
        yield from files.attach(external, base)
    except BaseException:
        files.close()
        raise
    return catalog, files

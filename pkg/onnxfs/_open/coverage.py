"""How much of a model the cache lacks.

Bytes do not tell, since padding is never fetched. So it looks at the tensors.
"""

from __future__ import annotations

from collections.abc import Callable

from onnxfs._base.limits import KIB
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._format.scanner import Scanner
from onnxfs._io.cache.cache import Cache
from onnxfs._io.cache.manifests import Manifest, Missing
from onnxfs._io.location import tidy
from onnxfs._open.scan import scan
from onnxfs.errors import Error, MissingDataError

_FEED = 64 * KIB


async def find_missing(
    cache: Cache, manifest: Manifest, unneeded: Callable[[Catalog], set[Record]] | None = None
) -> Missing:
    """Raises if the model file is held whole, and is no model."""
    model, size = await cache.look_at(manifest.model.group), manifest.model.size

    async def from_cache(scanner: Scanner) -> bytes:
        start = scanner.position
        data = bytearray(max(scanner.needed, min(model.reach(start) - start, _FEED)))
        if await model.serve([(start, memoryview(data))]):
            raise MissingDataError("The cache lacks some of the model's structure.")
        return bytes(data)

    try:
        catalog = await scan(manifest.label, size, from_cache)
        records = [entry.record for entry in catalog.bulky_entries]
        left_out = unneeded(catalog) if unneeded else set()
    except Error:
        if not model.lacking(0, size):
            raise
        return Missing(structure=True)
    data = {file.path: await cache.look_at(file.group) for file in manifest.files[1:]}

    def is_lacking(record: Record) -> bool:
        if record.fault or record in left_out:
            return False
        if record.location is None:
            return any(model.lacking(*span) for span in record.spans)
        file = data.get(tidy(record.location))
        return not file or bool(file.lacking(record.offset, record.offset + record.nbytes))

    initializers = set(catalog.initializers.values())
    others = set(records) - initializers
    return Missing(False, sum(map(is_lacking, initializers)), sum(map(is_lacking, others)))

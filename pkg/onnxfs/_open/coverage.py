"""How much of a model the cache lacks.

Bytes do not tell, since padding is never fetched. So it looks at the tensors.
"""

from __future__ import annotations

from onnxfs._base.limits import KIB
from onnxfs._base.memory import allocate
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._format.scanner import Scanner
from onnxfs._io.cache.cache import Cache, CachedFile
from onnxfs._io.cache.manifests import Lack, Manifest
from onnxfs._io.location import tidy
from onnxfs.errors import Error

_FEED = 64 * KIB


async def lack_of(cache: Cache, manifest: Manifest, *, lazy: bool = False) -> Lack:
    """A file that is not a model counts as all structure. `lazy` leaves look-up tables out."""
    model, size = await cache.look_at(manifest.model.group), manifest.model.size
    try:
        if (catalog := await _scan(model, size)) is None:
            return Lack(structure=True)
        records = [entry.record for entry in catalog.bulky_entries]
        tables = _lazy_tables(catalog) if lazy else set()
    except Error:
        return Lack(structure=bool(model.lacking(0, size)))
    data = {file.path: await cache.look_at(file.group) for file in manifest.files[1:]}

    def is_lacking(record: Record) -> bool:
        if record.fault or record in tables:
            return False
        if record.location is None:
            return any(model.lacking(*span) for span in record.spans)
        file = data.get(tidy(record.location))
        return not file or bool(file.lacking(record.offset, record.offset + record.nbytes))

    initializers = set(catalog.initializers.values())
    others = set(records) - initializers
    return Lack(False, sum(map(is_lacking, initializers)), sum(map(is_lacking, others)))


def _lazy_tables(catalog: Catalog) -> set[Record]:
    from onnxfs._runtime.lazy.lookups import Graph
    from onnxfs._runtime.lazy.tables import find_tables

    return {part for table in find_tables(catalog, Graph(catalog.outline)) for part in table.parts}


async def _scan(file: CachedFile, size: int) -> Catalog | None:
    scanner = Scanner(size)
    while scanner.needed:
        start = scanner.position
        data = allocate(max(scanner.needed, min(file.reach(start) - start, _FEED)))
        if await file.serve([(start, data)]):
            return None
        scanner.feed(bytes(data))
    return Catalog(scanner.outline())

"""Listing the cache by model, and dropping one."""

from __future__ import annotations

from typing import NamedTuple

from onnxfs._io.cache.cache import Cache, held_bytes
from onnxfs._io.cache.manifests import Manifest, Manifests
from onnxfs._io.cache.store import digest
from onnxfs._open.coverage import find_missing
from onnxfs.errors import Error


class CachedModel(NamedTuple):
    """One version of a model, or of another file, that the cache holds some of."""

    source: str | None
    """Its URL, without query or login. None for a file that is not known to belong to one."""
    files: tuple[str, ...]
    """The data files that are counted with it."""
    nbytes: int
    """How many bytes are held."""
    is_whole: bool
    """Whether every tensor is held, so that nothing needs the host."""
    last_used: float
    """In seconds since 1970."""


async def list_models(cache: Cache) -> list[CachedModel]:
    """The most recently used come first, and of one model's versions the newest."""
    groups = {stored.group: stored for stored in await cache.store.groups()}
    sizes = {group: held_bytes(stored.names) for group, stored in groups.items()}
    models: dict[frozenset[str], CachedModel] = {}
    for manifest in await Manifests(cache.store).everything():
        own = frozenset(file.group for file in manifest.files if sizes.get(file.group))
        if own and own not in models:
            models[own] = CachedModel(
                manifest.label,
                tuple(file.path for file in manifest.files if file.path and file.group in own),
                sum(sizes[group] for group in own),
                await _is_whole(cache, manifest),
                max(groups[group].last_used for group in own),
            )
    unnamed = [
        CachedModel(None, (), sizes[group], False, groups[group].last_used)
        for group in sizes.keys() - frozenset().union(*models)
        if sizes[group]
    ]
    return sorted([*models.values(), *unnamed], key=lambda model: -model.last_used)


async def _is_whole(cache: Cache, manifest: Manifest) -> bool:
    try:
        return not any(await find_missing(cache, manifest))
    except Error:  # All of it is held, and it is some other file, such as a tokenizer.
        return True


async def drop_model(cache: Cache, label: str, query: str) -> None:
    """Every version at a URL, under any query if none is given. Files that others use stay."""
    manifests = Manifests(cache.store)
    dropped: set[str] = set()
    kept: set[str] = set()
    for manifest in await manifests.everything():
        is_named = manifest.label == label and (not query or manifest.query == digest(query))
        (dropped if is_named else kept).update(file.group for file in manifest.files)
        if is_named:
            await manifests.discard(manifest)
    for group in dropped - kept:
        await cache.store.remove(group)

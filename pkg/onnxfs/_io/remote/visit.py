"""Decides which version of each file a cached model reads: the host's, or else one that is held."""

from __future__ import annotations

from contextlib import suppress

from onnxfs._base.locks import new_lock
from onnxfs._io.cache.cache import Cache
from onnxfs._io.cache.manifests import FileVersion, Manifest, Manifests, Missing
from onnxfs._io.cache.store import digest
from onnxfs._io.options import Options
from onnxfs._io.remote.origin import Origin, OutageError
from onnxfs.errors import Error, TransportError


class Visit:
    """One opening of one model.

    A file is taken from the cache unasked only if one manifest holds it together with every file
    that is already in use. So versions are never mixed.
    """

    def __init__(self, cache: Cache, options: Options) -> None:
        self.model: Origin | None = None
        """None for a local model: nothing shows which remote data belongs to that."""
        self._cache = cache
        self._options = options
        self._manifests = Manifests(cache.store)
        self._known: list[Manifest] = []
        self._in_use: dict[Origin, FileVersion] = {}
        self._is_offline = False
        self._missing: dict[Manifest, Missing] = {}
        self._choosing = new_lock()

    async def pin(self, origin: Origin) -> FileVersion | None:
        """Pin `origin`, or else return the held version that is to stand in for it."""
        request = _request(origin)
        if origin is self.model:
            self._known = await self._manifests.of_request(origin.label, request)
        if self._fitting(request):
            if not self._is_offline:
                with suppress(OutageError):
                    await self._ask(origin, request, fails_fast=True)
                    return None
            if held := await self._choose(origin, request):
                self._is_offline = True
                return held
        try:
            await self._ask(origin, request, fails_fast=False)
        except TransportError as error:
            raise not_held(error) if self._is_offline else error from None
        return None

    async def note_version(self, origin: Origin, group: str, path: str) -> None:
        """The host has shown this version. A data file is recorded once it has been checked."""
        file = FileVersion(_request(origin), group, origin.size, path, origin.is_local)
        self._in_use[origin] = file
        if origin is self.model:
            await self.record([])

    async def record(self, data: list[Origin]) -> None:
        """Note that these files were published along with the model."""
        if (model := self.model) and model in self._in_use:
            files = tuple(self._in_use[file] for file in (model, *data) if file in self._in_use)
            manifest = Manifest(0, model.label, digest(model.selectors.query), files)
            self._known = await self._manifests.add(manifest, self._known)

    def were_seen_together(self, origins: list[Origin]) -> bool:
        if any(origin not in self._in_use for origin in origins):
            return False
        keys = {self._in_use[origin].key for origin in origins}
        return any(keys <= manifest.keys for manifest in self._known)

    async def is_recorded(self) -> bool:
        """Whether the store has, by now, a manifest of all the files in use."""
        if (model := self.model) is None:
            return True
        self._known = await self._manifests.of_request(model.label, _request(model))
        return self.were_seen_together(list(self._in_use))

    def admit_local_data(self) -> None:
        """Raise if the model is an older version, since local data is meant for the current one."""
        held = self._in_use.get(self.model) if self.model and self._is_offline else None
        if held and held.key != self._known[0].model.key:
            raise TransportError(
                "The host is down, and the cache holds more of an older version of the model than "
                "of the newest. Local data may not belong to it. Try again when the host is up."
            )

    async def forget(self, outdated: FileVersion) -> None:
        """A version that is held in part, and gone from its host, must not be chosen again."""
        for manifest in self._known:
            if outdated.key in manifest.keys:
                await self._manifests.discard(manifest)

    async def _ask(self, origin: Origin, request: str, *, fails_fast: bool) -> None:
        newest = next(filter(None, (known.file(request) for known in self._known)), None)
        origin.set_fail_fast(fails_fast)
        try:
            if newest and newest.is_download and await self._holds_all_of(newest):
                await origin.pin_download(newest.size, lambda text: digest(text) == newest.group)
            if not origin.pinned:
                await origin.pin()
        finally:
            origin.set_fail_fast(False)

    def _fitting(self, request: str) -> list[Manifest]:
        """The manifests that have this file, and all that are in use."""
        in_use = {file.key for file in list(self._in_use.values())}
        return [known for known in self._known if known.file(request) and in_use <= known.keys]

    async def _choose(self, origin: Origin, request: str) -> FileVersion | None:
        """The version that lacks least of what the caller needs. Among equals, the newest."""
        ranked: list[tuple[tuple[int, ...], Manifest]] = []
        candidates = self._fitting(request)
        for manifest in candidates:
            held_of_model = await self._cache.look_at(manifest.model.group)
            if manifest.model.size and not held_of_model.reach(0):
                continue
            missing = await self._missing_from(manifest) if len(candidates) > 1 else ()
            ranked.append((missing, manifest))
            if not any(missing):
                break
        with self._choosing:
            # Another file may have been chosen during those waits.
            fitting = self._fitting(request)
            for _, manifest in sorted(ranked, key=lambda pair: pair[0]):
                if manifest in fitting and (held := manifest.file(request)):
                    self._in_use[origin] = held
                    return held
        return None

    async def _missing_from(self, manifest: Manifest) -> tuple[int, ...]:
        if self._options.whole_file or not (find_missing := self._options.find_missing):
            return (not await self._holds_all_of(manifest.model),)
        if manifest not in self._missing:
            try:
                self._missing[manifest] = await find_missing(self._cache, manifest)
            except Error:  # It is no model: a maintenance page, say, or half an upload.
                self._missing[manifest] = Missing(structure=True)
        structure, initializers, others = self._missing[manifest]
        return structure, initializers + (others if self._options.every_tensor else 0)

    async def _holds_all_of(self, file: FileVersion) -> bool:
        return not (await self._cache.look_at(file.group)).lacking(0, file.size)


def not_held(error: TransportError) -> TransportError:
    advice = "While the host is up, onnxfs.prefetch keeps all of a model."
    return TransportError(
        f"This part of the model is not in the cache, and {error.description}",
        remedy=f"{error.remedy} {advice}".lstrip(),
        cause=error.cause,
        details=error.details,
    )


def _request(origin: Origin) -> str:
    return digest(repr((origin.label, *origin.selectors)))

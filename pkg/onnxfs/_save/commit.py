"""Puts a model and its data in place, so that the destination is a whole model at every moment.

New data only ever takes names that no file has, and only the rename of the model file changes
which model is there. If the old model's data had the better names, a second round moves to them:

    model.onnx              refers to
    old                     model.onnx.data, old
    new                     model.onnx.1.data, new
    new, second round       model.onnx.data, new

The data is copied for that, as onnx refuses to load a file that has a second hard link. The save
has succeeded after the first round, so whatever fails later only leaves work for the next save.
Only a name that the caller chose has to be reached, or else the save raises.
"""

from __future__ import annotations

import errno
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import accumulate, count
from typing import NamedTuple

from onnxfs._base.messages import changed, quote
from onnxfs._format.chunks import Chunk, Extract, size_of
from onnxfs._format.records import Record
from onnxfs._io.source import Source
from onnxfs._read.files import Files
from onnxfs._read.reader import Sources
from onnxfs._save.destination import Destination
from onnxfs._save.ownership import JOURNAL, Names, Survey, encode_journal, survey
from onnxfs._save.references import check_present
from onnxfs._save.write import write_file


class Contents(NamedTuple):
    """What to save."""

    shards: list[list[Chunk]]
    model: Callable[[tuple[str, ...]], list[Chunk]]
    """The model file, given the names of the shards."""
    sources: Sources
    saved: Files
    other_models: Collection[Files]
    """The models that the saved one has tensors from. Their files must not be removed."""
    kept: list[Record] | None
    """With `keep_references`, the tensors that go on naming their old files."""


class Commit:
    """One save."""

    def __init__(self, destination: Destination, names: Names, contents: Contents) -> None:
        self._destination = destination
        self._names = names
        self._contents = contents
        self._journal = names.scratch(JOURNAL)
        self._temporary: set[str] = set()
        """Files to remove however the save ends. The model in place never needs any of them."""

    async def run(self) -> list[str]:
        """The names of the model file and its data files."""
        try:
            await self._destination.lock(self._names.key)
            data_names = await self._save()
        finally:
            await self._destination.close(self._temporary)
        return [self._names.model, *data_names]

    async def _save(self) -> Sequence[str]:
        names, contents = self._names, self._contents
        found = await survey(self._destination, names, [contents.saved, *contents.other_models])
        if contents.kept is not None:
            await check_present(self._destination, names.model, contents.kept, contents.saved)
            found = found._replace(owned=set(), leftovers=set(), journals=set())
        await self._check_replaceable(found)
        if await self._remove(found.leftovers):
            await self._remove(found.journals)
        if names.data_name:
            await self._check_chosen_names(found)
        data = await self._choose_names(found, reusable=())
        best = await self._choose_names(found, reusable=found.owned)

        # All that is read from the source is read first, since it may be what gets replaced.
        data_like = [names.model, *found.old_data]
        model_like = [names.model] if contents.shards else data_like
        staged = []
        for index, chunks in enumerate(contents.shards):
            staged.append(await self._stage(f"{index}.data", chunks, data_like))
        model = await self._stage("model", contents.model(data), model_like)
        if best != data:
            best_model = await self._stage_again(model, data, best, model_like)
        await self._stage(JOURNAL, [encode_journal({*found.owned, *data, *best})], ())
        await self._switch(model, staged, data)

        if not await self._remove(found.owned):
            return self._keep_interim_names(data, best, errno.EBUSY, "the old data is in use")
        if best != data:
            try:
                await self._switch(best_model, await self._copy(data), best)
            except OSError as error:
                return self._keep_interim_names(data, best, error.errno, error.strerror)
            if not await self._remove(data):
                return best
        self._temporary.add(self._journal)
        return best

    def _keep_interim_names(
        self, data: Sequence[str], best: Sequence[str], number: int | None, reason: str | None
    ) -> Sequence[str]:
        """End after the first round. That is a failure only if the caller chose the names."""
        if self._names.data_name and data != best:
            raise OSError(
                number or errno.EIO,
                f"the new model is in place, but its data is {quote(data[0])} and could not "
                f"become {quote(best[0])}: {reason}. Save it again",
            )
        return data

    async def _check_chosen_names(self, found: Survey) -> None:
        for name in self._names.data(len(self._contents.shards)):
            if user := found.foreign.get(name):
                problem = f"holds the data of {quote(user)}. Choose another data_name"
            elif name not in found.owned and not await self._are_unused([name]):
                problem = (
                    "is there, and is not this model's. Remove it, or choose another data_name"
                )
            else:
                continue
            raise FileExistsError(errno.EEXIST, f"{quote(name)} {problem}")

    async def _check_replaceable(self, found: Survey) -> None:
        model = self._names.model
        if user := found.foreign.get(model):
            message = f"it holds the data of {quote(user)}. Save under another name"
            raise FileExistsError(errno.EEXIST, message)
        if await self._destination.kind(model) == "other":
            message = f"{quote(model)} is a folder, pipe or device. Save under another name"
            raise FileExistsError(errno.EEXIST, message)
        for name in (model, *sorted(found.owned)):
            self._destination.check_writable(name)

    async def _choose_names(self, found: Survey, reusable: Collection[str]) -> tuple[str, ...]:
        """The plainest names for the data that no other model names, and no other file has."""
        variants, shards = count(), len(self._contents.shards)
        data = self._names.data(shards)
        while True:
            needed = [name for name in data if name not in reusable]
            if found.foreign.keys().isdisjoint(data) and await self._are_unused(needed):
                return tuple(data)
            data = self._names.variant(shards, next(variants))

    async def _are_unused(self, names: Sequence[str]) -> bool:
        # Not from a listing, since the file system may ignore case.
        for name in names:
            if await self._destination.kind(name) != "absent":
                return False
        return True

    async def _stage(
        self, role: str, chunks: list[Chunk], like: Sequence[str], sources: Sources | None = None
    ) -> str:
        self._temporary.add(name := self._names.scratch(role))
        sink = await self._destination.create(name, sum(map(size_of, chunks)), like)
        await write_file(sources or self._contents.sources, chunks, sink)
        return name

    async def _stage_again(
        self, staged: str, data: tuple[str, ...], best: tuple[str, ...], like: Sequence[str]
    ) -> str:
        """The model file with other names. Its values come from `staged`, so none is made twice."""
        first = self._contents.model(data)
        starts = accumulate(map(size_of, first), initial=0)
        values = (
            Extract(None, start, size_of(chunk))
            for chunk, start in zip(first, starts, strict=False)
            if not isinstance(chunk, bytes)
        )
        chunks = [c if isinstance(c, bytes) else next(values) for c in self._contents.model(best)]
        with closing(await self._open(staged)) as source:
            return await self._stage("best", list(chunks), like, {None: source})

    async def _open(self, name: str) -> Source:
        if (source := await self._destination.open(name)) is None:
            raise changed(name)
        return source

    async def _copy(self, names: Sequence[str]) -> list[str]:
        copies = []
        for index, name in enumerate(names):
            with closing(await self._open(name)) as source:
                whole = Extract(None, 0, source.size)
                copies.append(await self._stage(f"{index}.copy", [whole], [name], {None: source}))
        return copies

    async def _switch(self, model: str, staged: Sequence[str], data: Sequence[str]) -> None:
        """Give staged data its names, and then put the staged model that uses them in place."""
        destination = self._destination
        if not await self._are_unused(data):
            message = f"another program has written {quote(data[0])} meanwhile. Save again"
            raise FileExistsError(errno.EEXIST, message)
        temporary = set(self._temporary)
        for name, data_name in zip(staged, data, strict=True):
            # Beforehand, since a rename that is interrupted may still have happened.
            self._temporary.add(data_name)
            await destination.rename(name, data_name)
        self._temporary -= {*data, self._journal}
        try:
            await self._change(self._names.model, partial(destination.rename, model))
        except OSError:
            if await destination.kind(model) == "file":
                self._temporary |= {*temporary, *data}
            raise

    async def _remove(self, names: Collection[str]) -> bool:
        """Whether all are gone. Windows keeps a file that is open or mapped."""
        left = set(names)
        for name in sorted(names):
            with suppress(OSError):
                await self._change(name, self._destination.remove)
                left.remove(name)
        return not left

    async def _change(self, name: str, action: Callable[[str], Awaitable[None]]) -> None:
        """Replace or remove a file. Windows refuses while the model being saved holds it open."""
        try:
            await action(name)
        except PermissionError:
            saved = self._contents.saved
            if not any(name in self._destination.names_of(held) for held in saved.open_sources):
                raise
            saved.close()
            await action(name)

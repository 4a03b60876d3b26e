"""Puts a model and its data in place, so that the destination is a whole model at every moment.

New data only ever takes names that no file has, and only the rename of the model file changes
which model is there. If the old model's data had the better names, a second round moves to them:

    model.onnx              refers to
    old                     model.onnx.data, old
    new                     model.onnx.1.data, new
    new, second round       model.onnx.data, new

The data is copied for that, as onnx refuses to load a file that has a second hard link. The save
has succeeded after the first round, so whatever fails later only leaves work for the next save.
"""

from __future__ import annotations

import errno
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import count
from typing import NamedTuple

from onnxfs._plans.assemble import Extract, Part, length_of
from onnxfs._plans.files import Files
from onnxfs._plans.ownership import JOURNAL, Names, Survey, encode_journal, survey
from onnxfs._storage.destination import Destination, Sink
from onnxfs._vocabulary.errors import changed, quote
from onnxfs._vocabulary.steps import Plan


class Contents(NamedTuple):
    """What to save."""

    shards: list[list[Part]]
    model: Callable[[tuple[str, ...]], list[Part]]
    """The model file, given the names of the shards."""
    write: Callable[[list[Part], Sink], Plan[None]]
    saved: Files


class Commit:
    """One save."""

    def __init__(self, destination: Destination, names: Names, contents: Contents) -> None:
        self._destination = destination
        self._names = names
        self._contents = contents
        self._journal = names.scratch(JOURNAL)
        self._litter: set[str] = set()
        """Files to remove however the save ends. The model in place never needs any of them."""

    def run(self) -> Plan[list[str]]:
        """The names of the model file and its data files."""
        try:
            yield from self._destination.lock(self._names.key)
            data_names = yield from self._save()
        except Exception:
            yield from self._destination.close(self._litter)
            raise
        except BaseException:  # Cancelled, so there is no more waiting.
            self._destination.close(self._litter)
            raise
        yield from self._destination.close(self._litter)
        return [self._names.model, *data_names]

    def _save(self) -> Plan[Sequence[str]]:
        names, contents = self._names, self._contents
        found = yield from survey(self._destination, names, contents.saved)
        yield from self._check_replaceable(found)
        if (yield from self._remove(found.leftovers)):
            yield from self._remove(found.journals)
        data = yield from self._choose_names(found, reusable=())
        best = yield from self._choose_names(found, reusable=found.owned)

        # All that is read from the source is read first, since it may be what gets replaced.
        data_like = [names.model, *found.old_data]
        model_like = [names.model] if contents.shards else data_like
        staged = []
        for index, parts in enumerate(contents.shards):
            staged.append((yield from self._stage(f"{index}.data", parts, data_like)))
        model = yield from self._stage("model", contents.model(data), model_like)
        if best != data:
            best_model = yield from self._stage("best", contents.model(best), model_like)
        yield from self._stage(JOURNAL, [encode_journal({*found.owned, *data, *best})], ())
        yield from self._switch(model, staged, data)

        if not (yield from self._remove(found.owned)):
            return data
        if best != data:
            try:
                yield from self._switch(best_model, (yield from self._copy(data)), best)
            except OSError:
                return data
            if not (yield from self._remove(data)):
                return best
        self._litter.add(self._journal)
        return best

    def _check_replaceable(self, found: Survey) -> Plan[None]:
        model = self._names.model
        if user := found.foreign.get(model):
            message = f"it holds the data of {quote(user)}. Save under another name"
            raise FileExistsError(errno.EEXIST, message)
        if (yield from self._destination.kind(model)) == "other":
            message = f"{quote(model)} is a folder, pipe or device. Save under another name"
            raise FileExistsError(errno.EEXIST, message)
        for name in (model, *sorted(found.owned)):
            self._destination.check_writable(name)

    def _choose_names(self, found: Survey, reusable: Collection[str]) -> Plan[tuple[str, ...]]:
        """The plainest names for the data that no other model names, and no other file has."""
        variants = count()
        while True:
            data = self._names.data(len(self._contents.shards), next(variants))
            needed = [name for name in data if name not in reusable]
            if found.foreign.keys().isdisjoint(data) and (yield from self._are_unused(needed)):
                return tuple(data)

    def _are_unused(self, names: Sequence[str]) -> Plan[bool]:
        # Not from a listing, since the file system may ignore case.
        for name in names:
            if (yield from self._destination.kind(name)) != "absent":
                return False
        return True

    def _stage(self, role: str, parts: list[Part], like: Sequence[str]) -> Plan[str]:
        self._litter.add(name := self._names.scratch(role))
        sink = yield from self._destination.create(name, sum(map(length_of, parts)), like)
        yield from self._contents.write(parts, sink)
        return name

    def _copy(self, names: Sequence[str]) -> Plan[list[str]]:
        copies = []
        for index, name in enumerate(names):
            if (source := (yield from self._destination.open(name))) is None:
                raise changed(name)
            with closing(source):
                whole = Extract(source, 0, source.size)
                copies.append((yield from self._stage(f"{index}.copy", [whole], [name])))
        return copies

    def _switch(self, model: str, staged: Sequence[str], data: Sequence[str]) -> Plan[None]:
        """Give staged data its names, and then put the staged model that uses them in place."""
        destination = self._destination
        if not (yield from self._are_unused(data)):
            message = f"another program has written {quote(data[0])} meanwhile. Save again"
            raise FileExistsError(errno.EEXIST, message)
        litter = set(self._litter)
        for name, data_name in zip(staged, data, strict=True):
            # Beforehand, since a rename that is interrupted may still have happened.
            self._litter.add(data_name)
            yield from destination.rename(name, data_name)
        self._litter -= {*data, self._journal}
        try:
            yield from self._change(self._names.model, partial(destination.rename, model))
        except OSError:
            if (yield from destination.kind(model)) == "file":
                self._litter |= {*litter, *data}
            raise

    def _remove(self, names: Collection[str]) -> Plan[bool]:
        """Whether all are gone. Windows keeps a file that is open or mapped."""
        left = set(names)
        for name in sorted(names):
            with suppress(OSError):
                yield from self._change(name, self._destination.remove)
                left.remove(name)
        return not left

    def _change(self, name: str, action: Callable[[str], Plan[None]]) -> Plan[None]:
        """Replace or remove a file. Windows refuses while the model being saved holds it open."""
        try:
            yield from action(name)
        except PermissionError:
            saved = self._contents.saved
            if not any(name in self._destination.names_of(held) for held in saved.open_sources):
                raise
            saved.close()
            yield from action(name)

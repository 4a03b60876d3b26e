"""Puts a model and its data in place, so that the destination is a whole model at every moment.

Only the rename of the model file changes which model that is. When the new data needs names
that the old model may be using, the way leads through an interim model:

    model.onnx              refers to
    old                     model.onnx.data, old
    interim                 the new data under temporary names
    new                     model.onnx.data, new

The data is copied to its final names, as onnx refuses to load a file that has a second hard link.
"""

from __future__ import annotations

import errno
from collections.abc import Callable, Sequence
from contextlib import closing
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
        final = self._choose_names(found)
        model_exists, *data_exists = yield from self._check_replaceable([names.model, *final])
        for name in found.leftovers:
            yield from self._destination.remove(name)

        # All that is read from the source is read first, since it may be what gets replaced.
        staged = []
        for index, parts in enumerate(contents.shards):
            staged.append((yield from self._stage(f"{index}.data", parts)))
        model = yield from self._stage("model", contents.model(final))
        interim = None
        if model_exists and any(data_exists):
            interim = yield from self._stage("interim", contents.model(tuple(staged)))
        journal = yield from self._stage(JOURNAL, [encode_journal(found.owned | set(final))])
        self._litter.remove(journal)

        obsolete = found.owned
        if interim:
            yield from self._switch(interim, staged)
            # Freeing the old data first keeps the space that is needed to twice the model.
            yield from self._remove(obsolete)
            obsolete = set(staged)
            for index, name in enumerate(staged):
                staged[index] = yield from self._copy(name, f"{index}.copy")
        for name, final_name in zip(staged, final, strict=True):
            yield from self._destination.rename(name, final_name)
            self._litter ^= {name, final_name}
        yield from self._switch(model, final)
        yield from self._remove(obsolete)
        self._litter.add(journal)
        return final

    def _choose_names(self, found: Survey) -> tuple[str, ...]:
        names = self._names
        if user := found.foreign.get(names.model):
            message = f"it holds the data of {quote(user)}. Save under another name"
            raise FileExistsError(errno.EEXIST, message)
        variants = (names.data(len(self._contents.shards), variant) for variant in count())
        return tuple(next(data for data in variants if found.foreign.keys().isdisjoint(data)))

    def _check_replaceable(self, names: list[str]) -> Plan[list[bool]]:
        """Which of these files exist."""
        exists = []
        for name in names:
            if (kind := (yield from self._destination.kind(name))) == "other":
                message = f"{quote(name)} is a folder, pipe or device. Save under another name"
                raise FileExistsError(errno.EEXIST, message)
            exists.append(kind == "file")
        return exists

    def _stage(self, role: str, parts: list[Part]) -> Plan[str]:
        self._litter.add(name := self._names.scratch(role))
        sink = yield from self._destination.create(name, sum(map(length_of, parts)))
        yield from self._contents.write(parts, sink)
        return name

    def _copy(self, name: str, role: str) -> Plan[str]:
        if (source := (yield from self._destination.open(name))) is None:
            raise changed(name)
        with closing(source):
            return (yield from self._stage(role, [Extract(source, 0, source.size)]))

    def _switch(self, model: str, data: Sequence[str]) -> Plan[None]:
        # Beforehand, since a rename that is interrupted may still have happened.
        self._litter.difference_update(data)
        yield from self._destination.rename(model, self._names.model)
        self._litter.remove(model)

    def _remove(self, names: set[str]) -> Plan[None]:
        for name in sorted(names):
            yield from self._destination.remove(name)

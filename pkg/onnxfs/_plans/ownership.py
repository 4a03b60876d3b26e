"""Which files in a destination belong to the model being replaced, and which to others."""

from __future__ import annotations

import json
import os
import re
from contextlib import closing, suppress
from typing import NamedTuple
from zlib import crc32

from onnxfs._plans.files import Files
from onnxfs._plans.scan import scan_nearby
from onnxfs._storage.destination import Destination
from onnxfs._storage.location import tidy
from onnxfs._vocabulary.errors import FormatError, LimitError
from onnxfs._vocabulary.limits import MIB
from onnxfs._vocabulary.steps import Plan

JOURNAL = "journal"
"""Ends the name of a list of data files to remove, if no model turns out to use them."""

_LARGEST_JOURNAL = 64 * MIB


class Names:
    """What the files of one model are called."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.stem, self.suffix = os.path.splitext(model)
        self.key = f".onnxfs-{crc32(os.fsencode(model)):08x}"
        self._scratch = f"{self.key}-{os.urandom(6).hex()}"
        stem, suffix = re.escape(self.stem), re.escape(self.suffix)
        # Ours and onnx-ir's, and Optimum's `model.onnx_data`.
        self._data = re.compile(rf"{stem}(-\d+-of-\d+)?{suffix}(\.\d+)?[._]data(_\d+)?")

    def data(self, count: int, variant: int = 0) -> list[str]:
        """The names of `count` data files. A variant avoids names that another model uses."""
        ending = f"{self.suffix}.{variant}.data" if variant else f"{self.suffix}.data"
        if count == 1:
            return [self.stem + ending]
        return [f"{self.stem}-{index + 1:05}-of-{count:05}{ending}" for index in range(count)]

    def scratch(self, role: str) -> str:
        """A temporary name that no other save has used."""
        return f"{self._scratch}.{role}"

    def is_scratch(self, name: str) -> bool:
        return name.startswith(f"{self.key}-")

    def is_ours(self, name: str) -> bool:
        """Whether a file is named as this model's data. Other names are often shared."""
        return self.is_scratch(name) or bool(self._data.fullmatch(name))

    def may_be_a_model(self, name: str) -> bool:
        if name.startswith(".onnxfs-") or name.endswith((".data", "_data")):
            return False
        return ".onnx" in name.lower() or self.stem in name or name.endswith(self.suffix)


class Survey(NamedTuple):
    """A destination before a save."""

    owned: set[str]
    """Data files that only the model being replaced uses."""
    foreign: dict[str, str]
    """Files that other models use, and one such model for each."""
    leftovers: list[str]
    """What an interrupted save left, and no model uses. Journals come last."""


def survey(destination: Destination, names: Names, saved: Files) -> Plan[Survey]:
    """The model being `saved` may be here too, under a name unlike a model's."""
    present = set((yield from destination.names()))
    used = yield from _files_of(destination, names.model)
    foreign = dict.fromkeys(_input_files(destination, names, saved, used), saved.name)
    # Other models are only opened when there is something here that a save could touch.
    if names.model in present or any(map(names.is_ours, present)):
        for other in sorted({*filter(names.may_be_a_model, present), *{saved.name} & present}):
            if names.model not in (other, destination.follow(other)):
                with suppress(OSError):
                    foreign |= dict.fromkeys((yield from _files_of(destination, other)), other)
    abandoned = set(filter(names.is_scratch, present))
    for journal in [name for name in abandoned if name.endswith(JOURNAL)]:
        abandoned.update((yield from _read_journal(destination, journal)))
    ours = set(filter(names.is_ours, present)) - foreign.keys()
    leftovers = sorted(abandoned & ours - used, key=lambda name: name.endswith(JOURNAL))
    return Survey(used & ours, foreign, leftovers)


def encode_journal(names: set[str]) -> bytes:
    return json.dumps(sorted(names)).encode()


def _input_files(destination: Destination, names: Names, saved: Files, used: set[str]) -> set[str]:
    """The files here that the model being saved lies in, unless it is the one being replaced."""
    if names.model in destination.names_of(saved.model):
        return set()
    found = {name for source in saved.open_sources for name in destination.names_of(source)}
    # A model with no file of its own, such as an edited proto, stands for the one it replaces.
    return found if saved.model.path else found - used - {names.model}


def _read_journal(destination: Destination, name: str) -> Plan[list[str]]:
    if source := (yield from destination.open(name)):
        # A journal that was cut short is from a save that had not yet touched anything.
        with closing(source), suppress(ValueError, TypeError):
            content = yield from source.peek(0, min(source.size, _LARGEST_JOURNAL))
            return list(map(str, json.loads(content)))
    return []


def _files_of(destination: Destination, name: str) -> Plan[set[str]]:
    """The files that a model refers to, directly or through a link. What is no model has none."""
    if source := (yield from destination.open(name)):
        with closing(source), suppress(FormatError, LimitError):
            records = (yield from scan_nearby(source)).external_records()
            paths = {tidy(location or "") for location in {r.location for r in records}}
            return paths | set(map(destination.follow, paths))
    return set()

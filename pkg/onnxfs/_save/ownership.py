"""Which files in a destination belong to the model being replaced, and which to others.

A model owns a file if it refers to it, the file is named after it or by `data_name=`, and no other
model refers to it. A location cannot lead upwards, so those others lie in the same folder or in
one above it.
"""

from __future__ import annotations

import json
import os
import posixpath
import re
from contextlib import closing, suppress
from typing import NamedTuple
from zlib import crc32

from onnxfs._base.limits import MIB
from onnxfs._format.records import Record
from onnxfs._io.location import tidy
from onnxfs._open.scan import scan_local
from onnxfs._read.files import Files
from onnxfs._save.destination import Destination
from onnxfs.errors import Error, FormatError, LimitError

JOURNAL = "journal"
"""Ends the name of a list of data files to remove, if no model turns out to use them."""

_LARGEST_JOURNAL = 64 * MIB
_SCRATCH_PREFIX = ".onnxfs-"

NOT_UTF8 = re.compile(r"[\ud800-\udfff]")
"""Finds the bytes of a file name that are not text. onnx cannot open a location that has any."""

_NAMED_AS_MODEL = re.compile(r"(?i)(?!.*[._]data(_\d+)?$).*\.(onnx|pb)\b")
_MOST_LIKELY_MODELS = 32
"""Keeps the time to save many models into one folder in proportion to their number."""


class Names:
    """What the files of one model are called."""

    def __init__(self, model: str, data_name: str | None = None) -> None:
        self.model = model
        self.data_name = data_name
        stem, self._suffix = os.path.splitext(NOT_UTF8.sub("_", model))
        # A location may not name a hidden file.
        self._stem = f"_{stem}" if stem.startswith(".") else stem
        self.key = f"{_SCRATCH_PREFIX}{crc32(os.fsencode(model)):08x}"
        self._scratch = f"{self.key}-{os.urandom(6).hex()}"
        stems, suffix = "|".join(map(re.escape, (stem, self._stem))), re.escape(self._suffix)
        # Ours and onnx-ir's, and Optimum's `model.onnx_data`.
        self._data = re.compile(rf"({stems})(-\d+-of-\d+)?{suffix}(\.\d+)?[._]data(_\d+)?")

    def data(self, count: int) -> list[str]:
        """The names that `count` data files should have."""
        if (name := self.data_name) is None:
            return self.variant(count, 0)
        return [f"{name}_{index}" if index else name for index in range(count)]

    def variant(self, count: int, variant: int) -> list[str]:
        """Names after the model's. A higher variant avoids those that are taken."""
        ending = f"{self._suffix}.{variant}.data" if variant else f"{self._suffix}.data"
        if count == 1:
            return [self._stem + ending]
        return [f"{self._stem}-{index + 1:05}-of-{count:05}{ending}" for index in range(count)]

    def scratch(self, role: str) -> str:
        """A temporary name that no other save has used."""
        return f"{self._scratch}.{role}"

    def is_scratch(self, name: str) -> bool:
        return name.startswith(f"{self.key}-")

    def is_ours(self, name: str) -> bool:
        """Whether a file is named as this model's data. Other names are often shared."""
        return self.is_scratch(name) or bool(self._data.fullmatch(name)) or self.is_chosen(name)

    def is_chosen(self, name: str) -> bool:
        """Whether `data_name` gives a file this name."""
        chosen = self.data_name
        return chosen is not None and bool(re.fullmatch(rf"{re.escape(chosen)}(_\d+)?", name))


class Survey(NamedTuple):
    """A destination before a save."""

    old_data: list[str]
    """The paths that the model being replaced refers to."""
    owned: set[str]
    """The data files that it owns."""
    foreign: dict[str, str]
    """Files that other models use, and one such model for each."""
    leftovers: set[str]
    """What earlier saves could not remove, and no model uses."""
    journals: set[str]
    """Their journals, which are needed for as long as a leftover is there."""


async def survey(destination: Destination, names: Names, inputs: list[Files]) -> Survey:
    """Every neighbour is read if the save could remove or replace a file, and otherwise a few.

    Those few may name a data file that is absent, and must not find ours in its place.
    """
    present = set(await destination.names())
    old_data = await _data_of(destination, names.model)
    used = {name for path in old_data for name in destination.names_at(path)}
    foreign = {
        name: saved.name
        for saved in inputs
        for name in _input_files(destination, names, saved, used)
    }
    abandoned = set(filter(names.is_scratch, present))
    if abandoned or names.data_name or await destination.kind(names.model) == "file":
        others = await destination.neighbours()
    else:
        others = sorted(filter(_NAMED_AS_MODEL.match, present))[:_MOST_LIKELY_MODELS]
    foreign |= await _used_by(others, destination, names)
    journals = {name for name in abandoned if name.endswith(JOURNAL)}
    for journal in journals:
        abandoned.update(await _read_journal(destination, journal))
    ours = set(filter(names.is_ours, present)) - foreign.keys()
    return Survey(old_data, used & ours, foreign, abandoned & ours - used - journals, journals)


def encode_journal(names: set[str]) -> bytes:
    return json.dumps(sorted(names)).encode()


async def _used_by(others: list[str], destination: Destination, names: Names) -> dict[str, str]:
    """A model is known by its content, since it can have any name."""
    users: dict[str, str] = {}
    for other in others:
        if other == names.model or posixpath.basename(other).startswith(_SCRATCH_PREFIX):
            continue
        with suppress(OSError, Error):
            paths = await _data_of(destination, other)
            if paths and names.model not in destination.names_at(other):
                users |= {name: other for path in paths for name in destination.names_at(path)}
    return users


def _input_files(destination: Destination, names: Names, saved: Files, used: set[str]) -> set[str]:
    """The files here that the model being saved lies in, unless it is the one being replaced."""
    if names.model in destination.names_of(saved.model):
        return set()
    found = {name for source in saved.open_sources for name in destination.names_of(source)}
    # A model with no file of its own, such as an edited proto, stands for the one it replaces.
    return found if saved.model.path else found - used - {names.model}


async def _read_journal(destination: Destination, name: str) -> list[str]:
    if source := await destination.open(name):
        # A journal that was cut short is from a save that had not yet touched anything.
        with closing(source), suppress(ValueError, TypeError):
            content = await source.peek(0, min(source.size, _LARGEST_JOURNAL))
            return list(map(str, json.loads(content)))
    return []


async def external_records(destination: Destination, model: str) -> list[Record]:
    """The external tensors of a model in the destination. What is no model has none."""
    if source := await destination.open(model):
        with closing(source), suppress(FormatError, LimitError):
            return (await scan_local(source)).external_records()
    return []


async def _data_of(destination: Destination, model: str) -> list[str]:
    """The paths that a model refers to, from the destination."""
    locations = {record.location for record in await external_records(destination, model)}
    return [
        posixpath.join(posixpath.dirname(model), path)
        for path in sorted({tidy(location or "") for location in locations})
        # On Windows, merely looking at a network path sends the user's login to its host.
        if not path.startswith(("//", "/??/")) and "\0" not in path
    ]

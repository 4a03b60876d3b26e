"""`keep_references=True`: a model file that goes on naming the data files that it named before."""

from __future__ import annotations

import errno
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing

from onnxfs._base.messages import quote
from onnxfs._format.chunks import values_of
from onnxfs._format.records import Record
from onnxfs._io.location import contain
from onnxfs._io.source import Source
from onnxfs._read.files import Files
from onnxfs._read.fingerprint import fingerprint
from onnxfs._read.reader import confirmed_sources
from onnxfs._save.destination import Destination
from onnxfs._save.duplicates import digest
from onnxfs._save.ownership import external_records
from onnxfs.errors import MissingDataError, UnsupportedError

UNNAMED = "<"
"""Starts the location of values that an onnx-ir model holds, and that no data file has."""


def is_reference(record: Record) -> bool:
    """Whether a tensor's location is one that its model came with."""
    if record.location is None:
        return False
    return not (record.provenance and record.location.startswith(UNNAMED))


def check_keepable(records: Iterable[Record], files: Files, new_name: str) -> None:
    """Refuse offsets into a model file, and locations that no reader should follow."""
    model_files = {new_name.casefold(), *([files.name.casefold()] if files.is_stored else [])}
    for record in records:
        with record.blamed():
            path = contain(record.location or "")
            is_in_model_file = record.provenance and record.provenance.is_model_file
            if is_in_model_file or path.casefold() in model_files:
                raise UnsupportedError(
                    "it lies in the model file itself, so its reference cannot be kept. Leave out "
                    "keep_references, or edit the result of to_ir()."
                )


async def check_present(
    destination: Destination, model: str, records: Iterable[Record], files: Files
) -> None:
    """Refuse to point references at a file that is known not to be the one that they meant."""
    old = {(r.location, r.name): r.spans for r in await external_records(destination, model)}
    groups: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        groups[record.location or ""].append(record)
    old_locations = {location for location, _ in old}
    for location, group in groups.items():
        if (present := await destination.open(contain(location))) is None:
            if location in old_locations or await destination.kind(model) != "file":
                continue
            raise FileExistsError(
                errno.EEXIST,
                f"{quote(location)} is not there, so the weights of {quote(model)} would be lost. "
                "Save under another name, or leave out keep_references",
            )
        with closing(present):
            is_right = await _holds(present, group, files)
        if is_right is None:  # The model being replaced may still tell how the file is laid out.
            names = Counter(record.name for record in group)
            unique = (record for record in group if names[record.name] == 1)
            is_right = all(old.get((location, r.name), r.spans) == r.spans for r in unique)
        if not is_right:
            raise FileExistsError(
                errno.EEXIST,
                f"{quote(location)} there is not the file that the model refers to. "
                "Save into another folder, or leave out keep_references",
            )


async def _holds(present: Source, group: list[Record], files: Files) -> bool | None:
    """Whether a file has these tensors' values. None if there are none to compare with."""
    location, provenance = group[0].location, group[0].provenance
    if any(record.offset + record.nbytes > present.size for record in group):
        return False
    try:
        original = (await confirmed_sources(files, group))[location]
    except MissingDataError:
        if provenance is None or files.is_stored:
            return None
        return await fingerprint(present, like=provenance.fingerprint) == provenance.fingerprint
    if original.version and original.version == present.version:
        return True
    chunks = list(map(values_of, group))
    ours, theirs = [await digest({location: source}, chunks) for source in (original, present)]
    return ours == theirs

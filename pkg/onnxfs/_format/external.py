"""A tensor's `external_data` entries."""

from __future__ import annotations

from typing import NamedTuple

from onnxfs._base.limits import MAX_PREPACKED
from onnxfs._base.messages import quote
from onnxfs._format.provenance import Provenance, parse_provenance
from onnxfs._format.schema import EntryTag, TensorTag
from onnxfs._format.wire import VALUE, encode_field, encode_header, fields_of, text
from onnxfs.errors import ContainmentError, Error, FormatError, LimitError

_ENTRY = {EntryTag.KEY: VALUE, EntryTag.VALUE: VALUE}
_MEMORY_TAGS = (b"*/_ORT_MEM_ADDR_/*", b"*/_ORT_NATIVE_ENDIAN_MEM_ADDR_/*")
_LONGEST_NUMBER = 40


class Prepacked(NamedTuple):
    """A kernel's own packing of a weight, which ONNX Runtime stores in the weight's file."""

    key: str
    blobs: tuple[tuple[int, int], ...]
    """Offset and length of each buffer."""


class Reference(NamedTuple):
    location: str
    provenance: Provenance | None
    offset: int = 0
    length: int = 0
    checksum: str = ""
    prepacked: tuple[Prepacked, ...] = ()
    fault: Error | None = None
    """Why it cannot be used."""


def parse_entry(entry: bytes) -> tuple[bytes, bytes]:
    """The key and value of a `StringStringEntryProto`."""
    # Every writer emits a short key and then a short value, three times for each external tensor.
    size = len(entry)
    if (
        4 <= size <= 0x7F
        and entry[0] == EntryTag.KEY
        and (middle := entry[1] + 2) + 1 < size
        and entry[middle] == EntryTag.VALUE
        and entry[middle + 1] == size - middle - 2
    ):
        return entry[2:middle], entry[middle + 2 :]
    values = {field[0]: field[4] for field in fields_of(entry, _ENTRY)}
    return values.get(EntryTag.KEY, b""), values.get(EntryTag.VALUE, b"")


def parse_reference(entries: list[bytes]) -> Reference:
    """What the entries say.

    `basepath` and unknown keys are ignored: a model does not get to choose its directory.
    """
    pairs = [parse_entry(entry) for entry in entries]
    values = dict(pairs)
    raw_location = values.get(b"location", b"")
    location, provenance = parse_provenance(
        raw_location.decode("utf-8", "surrogateescape"),
        dict(zip((key for key, _ in pairs), entries, strict=True)).get(b"location", b""),
    )
    try:
        if raw_location in _MEMORY_TAGS:
            raise ContainmentError("the location is an ONNX Runtime memory address, not a file.")
        if len(values) < len(pairs) and [key for key, _ in pairs].count(b"location") > 1:
            raise FormatError("it gives more than one location. Export the model again.")
        offset = _number("offset", values.get(b"offset", b"0"))
        length = _number("length", values.get(b"length", b"0"))
        prepacked = _parse_prepacked(pairs) if b"prepacked" in b"".join(values) else ()
    except Error as fault:
        return Reference(location, provenance, fault=fault)
    checksum = text(values.get(b"checksum", b""))
    return Reference(location, provenance, offset, length, checksum, prepacked)


def encode_reference(
    location: str, offset: int, length: int, prepacked: tuple[Prepacked, ...] = ()
) -> bytes:
    """The fields that make a tensor external."""
    entries = {"location": location, "offset": str(offset), "length": str(length)}
    for index, (key, blobs) in enumerate(prepacked):
        entries[f"prepacked_{index}"] = key + "".join(f"|{at};{size};0" for at, size in blobs)
    return b"".join(
        encode_field(
            TensorTag.EXTERNAL_DATA,
            encode_field(EntryTag.KEY, key.encode())
            + encode_field(EntryTag.VALUE, value.encode("utf-8", "surrogateescape")),
        )
        for key, value in entries.items()
    ) + encode_header(TensorTag.DATA_LOCATION, 1)


def _number(what: str, digits: bytes) -> int:
    if not digits.isdigit() or len(digits) > _LONGEST_NUMBER:
        raise FormatError(f"its {what} {quote(text(digits))} is not a decimal count of bytes.")
    return int(digits)


def _parse_prepacked(pairs: list[tuple[bytes, bytes]]) -> tuple[Prepacked, ...]:
    values = [value for name, value in pairs if name.startswith(b"prepacked")]
    if sum(value.count(b"|") for value in values) > MAX_PREPACKED:
        raise LimitError(f"it has more than {MAX_PREPACKED:,} prepacked buffers.")
    found = []
    for value in values:
        key, *groups = value.split(b"|")
        # ONNX Runtime skips a group that is not `offset;length;checksum`.
        triples = [group.split(b";") for group in groups if group.count(b";") == 2]
        blobs = tuple(
            (_number("prepacked offset", offset), _number("prepacked length", length))
            for offset, length, _ in triples
        )
        if blobs:
            found.append(Prepacked(text(key), blobs))
    return tuple(found)

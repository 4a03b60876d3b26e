"""The protobuf wire encoding.

A tag here is the whole first varint of a field: its number and its wire type. Matching on tags
makes a known field with the wrong wire type an unknown one, as protobuf has it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, TypeAlias

from onnxfs._base.limits import KIB, MAX_DEPTH, MAX_ENTRIES, MAX_FIELDS, MAX_TENSORS
from onnxfs.errors import FormatError, LimitError

VARINT, FIXED64, LENGTH, GROUP_START, GROUP_END, FIXED32 = range(6)

LONGEST_HEADER = 15
"""A five-byte tag and a ten-byte varint."""

SHORT = 1023
"""The longest field that is cheaper to hold than to look inside."""

VALUE, SPAN, RUN = range(1, 4)
"""How `split` reports a field: with its value, by position alone, or with its repeats as one."""

Field: TypeAlias = tuple[int, int, int, int, Any]
"""Tag, where the field starts, where its value starts, where it stops, and the value if asked."""

_STRETCH = 64 * KIB
"""How far one `split` goes, so that its caller can count what it has found."""

_SCALAR_PATTERNS = {VARINT: rb"[\x80-\xff]{0,9}[\x00-\x7f]", FIXED64: b".{8}", FIXED32: b".{4}"}


def tag_of(number: int, wire_type: int = LENGTH) -> int:
    return number << 3 | wire_type


def malformed(problem: str) -> FormatError:
    return FormatError(f"its protobuf encoding is damaged ({problem})")


def too_deep() -> LimitError:
    return LimitError(f"its messages nest more than {MAX_DEPTH} deep")


def too_many_fields(most: int) -> LimitError:
    return LimitError(f"one of its messages has more than {most:,} fields")


def too_many_tensors() -> LimitError:
    return LimitError(f"it has more than {MAX_TENSORS:,} tensors")


def read_varint(data: bytes, position: int, longest: int = 10) -> tuple[int, int]:
    """A varint's value and end. Raises IndexError if the data ends first."""
    value = shift = 0
    while (byte := data[position]) > 0x7F:
        value |= (byte & 0x7F) << shift
        shift += 7
        position += 1
        if shift == 7 * longest:
            raise malformed("a number does not end")
    return value | byte << shift, position + 1


def signed(value: int, bits: int) -> int:
    """The low bits of a varint, read as two's complement."""
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def read_header(data: bytes, position: int) -> tuple[int, int, int]:
    """A field's tag, and where its value starts and stops. A group marker has an empty value."""
    tag = data[position]
    position += 1
    if tag > 0x7F:
        tag, position = read_varint(data, position - 1, 5)
    if not 8 <= tag <= 0xFFFFFFFF:
        raise malformed("a field has an impossible number")
    wire_type = tag & 7
    if wire_type == LENGTH:
        length = data[position]
        if length <= 0x7F:
            return tag, position + 1, position + 1 + length
        # Up to 2 MiB without a loop, since a model has two of these for each tensor.
        if (second := data[position + 1]) <= 0x7F:
            return tag, position + 2, position + 2 + (length & 0x7F | second << 7)
        if (third := data[position + 2]) <= 0x7F:
            length = length & 0x7F | (second & 0x7F) << 7 | third << 14
            return tag, position + 3, position + 3 + length
        length, position = read_varint(data, position, 5)
        return tag, position, position + length
    if wire_type == VARINT:
        stop = position + 1 if data[position] <= 0x7F else read_varint(data, position)[1]
        return tag, position, stop
    if wire_type > FIXED32:
        raise malformed("a field has an unknown wire type")
    return tag, position, position + {FIXED32: 4, FIXED64: 8}.get(wire_type, 0)


def skip_repeats(data: bytes, position: int, limit: int) -> tuple[int, int]:
    """Step over short fields that share the one-byte tag at `position` and end by `limit`.

    Returns where they stop and how many steps that took. Nodes, and the numbers of a tree
    ensemble, come by the million, so this loop does nothing else.
    """
    tag = data[position]
    if tag & 7 != LENGTH:
        match = _scalar_run(tag).match(data, position, limit)
        return (match.end() if match else position), 1
    count = 0
    try:
        for count in range(MAX_FIELDS + 1):  # noqa: B007 (a free counter)
            if data[position] != tag:
                break
            low = data[position + 1]
            if low <= 0x7F:
                stop = position + low + 2
            elif (high := data[position + 2]) <= SHORT >> 7:
                stop = position + (high << 7) + low - 125
            else:
                break
            if stop > limit:
                break
            position = stop
    except IndexError:
        pass
    return position, count


@cache
def _scalar_run(tag: int) -> re.Pattern[bytes]:
    # The bound keeps the regular expression engine's backtracking stack small.
    field = re.escape(bytes([tag])) + _SCALAR_PATTERNS[tag & 7]
    return re.compile(b"(?:%s){1,4096}" % field, re.DOTALL)


def split(
    data: bytes,
    base: int,
    start: int,
    stop: int,
    wanted: Mapping[int, int],
    found: list[Field],
) -> int:
    """Add to `found` the wanted fields whose headers lie in `data`, which starts at `base`.

    Positions are those of the file. It may stop early, and returns where to go on from.
    """
    position, end = start - base, stop - base
    limit = min(end, len(data), position + _STRETCH)
    try:
        while position < limit:
            head = position
            tag = data[head]
            if tag & 0x87 == LENGTH and tag > 7 and (length := data[head + 1]) <= 0x7F:
                body = head + 2  # By far the commonest header, and a call would double its cost.
                position = body + length
            else:
                tag, body, position = read_header(data, head)
            mode = wanted.get(tag)
            if mode == VALUE:
                value = data[body:position] if tag & 7 else read_varint(data, body)[0]
                found.append((tag, base + head, base + body, base + position, value))
                continue
            if mode != SPAN:
                if tag & 7 in (GROUP_START, GROUP_END):
                    position = _skip_group(data, tag, position)
                elif position < limit and data[position] == tag == data[head] <= 0x7F:
                    position = skip_repeats(data, position, limit)[0]
            if mode:
                found.append((tag, base + head, base + body, base + position, None))
    except IndexError:
        position = end + 1
    if position > end:
        raise malformed("a field runs past the end of its message")
    return base + position


def fields_of(message: bytes, wanted: Mapping[int, int]) -> list[Field]:
    """The wanted fields of a message that is held whole."""
    found: list[Field] = []
    position = 0
    while position < len(message):
        position = split(message, 0, position, len(message), wanted, found)
        if len(found) > MAX_ENTRIES:
            raise too_many_fields(MAX_ENTRIES)
    return found


def _skip_group(data: bytes, tag: int, position: int) -> int:
    open_groups: list[int] = []
    while True:
        if tag & 7 == GROUP_START:
            open_groups.append(tag)
            if len(open_groups) > MAX_DEPTH:
                raise too_deep()
        elif tag & 7 == GROUP_END:
            if not open_groups or open_groups.pop() + 1 != tag:
                raise malformed("a group ends that was not begun")
            if not open_groups:
                return position
        tag, _, position = read_header(data, position)


def text(value: bytes) -> str:
    """A string field. Bytes that are not UTF-8 are spelled out, so names stay distinct."""
    return value.decode("utf-8", "backslashreplace")


@lru_cache(maxsize=1024)
def encode_varint(value: int) -> bytes:
    value &= 0xFFFFFFFFFFFFFFFF
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def encode_header(tag: int, number: int) -> bytes:
    """A whole varint field, or the start of a field that is `number` bytes long."""
    return encode_varint(tag) + encode_varint(number)


def encode_field(tag: int, value: bytes) -> bytes:
    return encode_header(tag, len(value)) + value

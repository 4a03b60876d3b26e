"""A tensor as exporters write it, matched in one step instead of field by field.

Protobuf libraries emit fields in order and numbers at their shortest, so nearly every tensor has
one of two forms. Nothing here refuses anything: other bytes take the general path.
"""

from __future__ import annotations

import re
from functools import cache

from onnxfs._base.limits import MAX_RANK

_NUMBER = rb"[\x80-\xff]{0,8}[\x00-\x7f]"
_SHORT = rb"[\x00-\x7f]"

HEAD = re.compile(rb"((?:\x08%s){0,%d}\x10%s)\x42(%s)" % (_NUMBER, MAX_RANK, _SHORT, _SHORT))
"""Dimensions and data type, and then the length of the name that follows."""


@cache
def _reference() -> re.Pattern[bytes]:
    """Left out are locations that may be more than a name: absolute ones, and those with `*`."""
    return re.compile(
        rb"\x6a(%s)\x0a\x08location\x12(%s)(?!/)([ -)+-\xff]*?)" % (_SHORT, _SHORT)
        + rb"\x6a(%s)\x0a\x06offset\x12(%s)([0-9]{1,20})" % (_SHORT, _SHORT)
        + rb"\x6a(%s)\x0a\x06length\x12(%s)([0-9]{1,20})\x70\x01" % (_SHORT, _SHORT)
    )


def match_reference(data: bytes, start: int, stop: int) -> tuple[bytes, int, int] | None:
    """Location, offset and length, if the range holds exactly the fields that make it external."""
    if not (match := _reference().fullmatch(data, start, stop)):
        return None
    entry1, size1, location, entry2, size2, offset, entry3, size3, length = match.groups()
    # Each value's length is given twice: its own, and that of its entry with the key.
    if (
        size1[0] == len(location) == entry1[0] - 12
        and size2[0] == len(offset) == entry2[0] - 10
        and size3[0] == len(length) == entry3[0] - 10
    ):
        return location, int(offset), int(length)
    return None

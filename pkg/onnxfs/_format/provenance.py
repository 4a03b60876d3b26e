"""Ties a reference that `to_onnx(weights=False)` writes to one version of its file.

A name alone would find whatever has that name by the time the proto is read. So each reference
carries a fingerprint of the file, in a form that goes when the tensor is next loaded or saved.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from onnxfs._format.wire import VALUE, encode_field, fields_of, tag_of

_MARK = tag_of(5041)
"""A field that onnx.proto does not have. Protobuf keeps it, and other readers ignore it."""

_GUARDED = re.compile(r"/save this model with onnxfs\.save/([0-9a-f]+)/(.*)", re.DOTALL)


class Provenance(NamedTuple):
    """The version of a file that a reference was made from."""

    fingerprint: str
    is_model_file: bool
    """Whether the values lay inside the model file, and not in a data file."""


def guarded_location(name: str, fingerprint: str) -> str:
    """The location of values that lie in the model file itself.

    `onnx.save` over that file would destroy them. It stops at an absolute location, and quotes it.
    """
    return f"/save this model with onnxfs.save/{fingerprint}/{name}"


def encode_mark(location: str, fingerprint: str) -> bytes:
    """A field to add to the `location` entry of a reference to a data file."""
    return encode_field(_MARK, f"{fingerprint}/{location}".encode("utf-8", "surrogateescape"))


def parse_provenance(location: str, entry: bytes) -> tuple[str, Provenance | None]:
    """The file that a `location` entry means, and which version of it, if the entry says."""
    if guarded := _GUARDED.fullmatch(location):
        return guarded[2], Provenance(guarded[1], is_model_file=True)
    for *_, mark in fields_of(entry, {_MARK: VALUE}):
        fingerprint, _, marked = mark.decode("utf-8", "surrogateescape").partition("/")
        if marked == location:  # Otherwise the caller has pointed it at another file.
            return location, Provenance(fingerprint, is_model_file=False)
    return location, None

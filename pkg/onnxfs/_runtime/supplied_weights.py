"""The weights that a caller's `SessionOptions` supplies in place of the model's external data.

onnxruntime has no call that lists them. But it says which it could not place, so small models
that are bound to fail find them out.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from onnxfs._base.locks import new_lock
from onnxfs._base.messages import quote
from onnxfs._format.catalog import Catalog
from onnxfs._format.external import encode_reference
from onnxfs._format.records import Record
from onnxfs._format.rewrite import GraphEdits
from onnxfs._format.schema import GraphTag, TensorTag
from onnxfs._format.wire import encode_field, encode_header
from onnxfs._io.location import contain
from onnxfs._runtime.trivial_model import trivial_model, value_field
from onnxfs.errors import ContainmentError, EngineError

_UNPLACED = re.compile(r"Failed to find existing initializer with name (.*)\.$", re.DOTALL)
_HAS_FILES = "not found from the table"
_QUIET = {"log_severity_level": 4, "enable_profiling": False, "optimized_model_filepath": ""}

_lock = new_lock()


def supplied_weights(ort: Any, options: Any, catalog: Catalog) -> tuple[set[str], GraphEdits]:
    """Their names, and the edits that leave them external, as onnxruntime needs them to be."""
    external = {name: r for name, r in catalog.initializers.items() if r.location is not None}
    nowhere = f"onnxfs-{os.urandom(8).hex()}"
    placed = {name: _external(record, nowhere) for name, record in external.items()}
    absent = {nowhere: _tensor(nowhere, 2, (1,), encode_reference(nowhere, 0, 1))}
    supplied: dict[str, bytes] = {}
    with _quietly(options):
        while match := _UNPLACED.search(failure := _failure(ort, options, supplied | absent)):
            if (name := match[1]) not in external or name in supplied:
                raise EngineError(
                    f"options= supplies {quote(name)}, which is not an initializer of the model "
                    "with external data. Use add_initializer for one that is inside the model."
                )
            supplied[name] = placed[name]
            # Each attempt copies what is supplied, and that is usually a little or everything.
            if len(supplied) == 2 and not _failure(ort, options, placed):
                supplied = placed
    if f"{nowhere} {_HAS_FILES}" in failure:
        # It then looks for every location among those files, and never on disk.
        plain = filter(_is_contained, external.values())
        supplied = {r.name: _external(r, str(r.location)) for r in plain} | supplied
    fields = {
        entry.site.occurrences[0]: [supplied[entry.key]]
        for entry in catalog.bulky_entries
        if entry.key in supplied
    }
    return set(supplied), GraphEdits(fields, [])


def _is_contained(record: Record) -> bool:
    """One that is not is left to the usual checks, so its location never reaches the runtime."""
    try:
        contain(str(record.location))
    except ContainmentError:
        return False
    return record.fault is None


def _failure(ort: Any, options: Any, initializers: Mapping[str, bytes]) -> str:
    """Why a model with these initializers does not load, if it does not."""
    outputs = (value_field(GraphTag.OUTPUT, name, None) for name in initializers)
    model = trivial_model(b"".join([*initializers.values(), *outputs]))
    try:
        ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:
        return str(error).strip()
    return ""


def _external(record: Record, location: str) -> bytes:
    reference = encode_reference(location, record.offset, record.nbytes)
    return _tensor(record.name, record.type.code, record.shape, reference)


def _tensor(name: str, code: int, shape: tuple[int, ...], storage: bytes) -> bytes:
    dims = b"".join(encode_header(TensorTag.DIM, size) for size in shape)
    head = dims + encode_header(TensorTag.DATA_TYPE, code)
    return encode_field(
        GraphTag.INITIALIZER, head + encode_field(TensorTag.NAME, name.encode()) + storage
    )


@contextmanager
def _quietly(options: Any) -> Iterator[None]:
    """The attempts must neither log their failures nor write files."""
    with _lock:
        before = {key: getattr(options, key) for key in _QUIET}
        try:
            for key, value in _QUIET.items():
                setattr(options, key, value)
            yield
        finally:
            for key, value in before.items():
                setattr(options, key, value)

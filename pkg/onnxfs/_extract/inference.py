"""Asks onnx, if it is installed, for the types that a model does not declare."""

from __future__ import annotations

from onnxfs._format.catalog import Catalog
from onnxfs._format.chunks import size_of
from onnxfs._format.rewrite import Edit, rewrite


def infer(catalog: Catalog) -> list[bytes]:
    """The `ValueInfoProto` of each output, with as much of its type as onnx can tell."""
    try:
        from google.protobuf.message import DecodeError
        from onnx import checker, shape_inference
    except ImportError:
        return []
    try:
        graph = shape_inference.infer_shapes(_structure(catalog)).graph
    except (shape_inference.InferenceError, checker.ValidationError, DecodeError, ValueError):
        return []
    names = {output.name for output in graph.output}
    # Some versions of onnx put what they find beside an untyped output, and not in it.
    return [v.SerializeToString() for v in (*graph.output, *graph.value_info) if v.name in names]


def _structure(catalog: Catalog) -> bytes:
    """The model from the bytes that are held. Unread tensors are empty, and other fields zeros."""
    outline = catalog.outline
    edits = [
        Edit(entry, [])
        for entry in catalog.bulky_entries
        if entry.record.location is None
        and any(outline.held(*span) is None for span in entry.record.spans)
    ]
    chunks = rewrite(outline, edits)
    return b"".join(c if isinstance(c, bytes) else bytes(size_of(c)) for c in chunks)

"""ZipMap, which ends scikit-learn's classifiers, for a runtime that can only give out tensors.

The runtime gives the scores that the node would have read, and we pair them with its labels.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from onnxfs._base.memory import Array
from onnxfs._format.catalog import Catalog
from onnxfs._format.chunks import Chunk
from onnxfs._format.nodes import decode_node
from onnxfs._format.outline import Outline
from onnxfs._format.rewrite import GraphEdits
from onnxfs._format.schema import AttributeTag, GraphTag
from onnxfs._format.signature import name_of
from onnxfs._format.wire import SPAN, VALUE, Field, read_varint, signed, text
from onnxfs._runtime.trivial_model import identity_node, value_field
from onnxfs.errors import EngineError

_LABELS = AttributeTag.INTEGERS, AttributeTag.PACKED_INTEGERS, AttributeTag.STRINGS


class ZipMap(NamedTuple):
    scores: str
    """The output that stands in for the node's."""
    labels: list[int | str]

    def apply(self, scores: Array) -> list[dict[int | str, float]]:
        """As onnxruntime gives it: a dict for each row, with its keys sorted."""
        rows = np.atleast_2d(scores)
        if rows.shape[1:] != (len(self.labels),):
            raise EngineError(f"ZipMap has {len(self.labels)} labels for scores of {scores.shape}.")
        order = sorted(range(len(self.labels)), key=self.labels.__getitem__)
        return [{self.labels[at]: row[at] for at in order} for row in rows.tolist()]


def zip_maps(catalog: Catalog) -> tuple[dict[str, ZipMap], GraphEdits]:
    """The outputs that only a ZipMap makes and no node reads, and the edits that take those out."""
    outline = catalog.outline
    found: dict[str, ZipMap] = {}
    replaced: dict[Field, list[Chunk]] = {}
    if not outline.mentions(b"ZipMap", 0, outline.size):
        return found, GraphEdits(replaced, [])
    nodes = {f: decode_node(outline, f) for f in outline.graph_fields(GraphTag.NODE, SPAN)}
    read = {name for node in nodes.values() for name in node.inputs}
    outputs = {name_of(field[4]): field for field in outline.graph_fields(GraphTag.OUTPUT, VALUE)}
    for field, node in nodes.items():
        ends = node.inputs + node.outputs
        if (node.domain, node.op_type, len(ends)) != ("ai.onnx.ml", "ZipMap", 2):
            continue
        source, name = ends
        if name in outputs and name not in read and (labels := _labels(outline, node.attributes)):
            found[name] = ZipMap(scores := f"{name}/onnxfs-scores", labels)
            replaced[field] = [identity_node(source, scores)]
            replaced[outputs[name]] = [value_field(GraphTag.OUTPUT, scores)]
    return found, GraphEdits(replaced, [])


def _labels(outline: Outline, attributes: Sequence[Field]) -> list[Any]:
    """None at all if some are in a long field, which the outline lacks."""
    labels: list[Any] = []
    wanted = dict.fromkeys(_LABELS, VALUE)
    for tag, _, start, stop, value in outline.merged(attributes, wanted):
        if tag == AttributeTag.INTEGERS:
            labels.append(signed(value, 64))
        elif len(value) < stop - start:
            return []
        elif tag == AttributeTag.STRINGS:
            labels.append(text(value))
        else:
            position = 0
            while position < len(value):
                number, position = read_varint(value, position)
                labels.append(signed(number, 64))
    return labels

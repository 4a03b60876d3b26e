"""What onnxruntime tells of a model and onnxruntime-web does not, read from the model itself."""

from __future__ import annotations

from typing import NamedTuple

from onnxfs._format import signature
from onnxfs._format.catalog import Catalog
from onnxfs._format.outline import Outline
from onnxfs._format.schema import GraphTag, ModelTag
from onnxfs._format.signature import ValueInfo
from onnxfs._format.wire import SPAN, VALUE, VARINT, signed, tag_of, text

_DOMAIN, _VERSION, _DESCRIPTION = tag_of(4), tag_of(5, VARINT), tag_of(6)
_GRAPH_NAME, _GRAPH_DESCRIPTION = tag_of(2), tag_of(10)
_NO_VERSION = 2**63 - 1
_FIRST_IR_WITH_OVERRIDES = 4


class ModelMetadata(NamedTuple):
    """What a model says about itself, under onnxruntime's names."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def metadata_of(outline: Outline) -> ModelMetadata:
    wanted = dict.fromkeys((ModelTag.PRODUCER_NAME, _DOMAIN, _VERSION, _DESCRIPTION), VALUE)
    model = {field[0]: field[4] for field in outline.fields(0, outline.size, wanted)}
    graphs = outline.fields(0, outline.size, {ModelTag.GRAPH: SPAN})
    wanted = dict.fromkeys((_GRAPH_NAME, _GRAPH_DESCRIPTION), VALUE)
    graph = {field[0]: field[4] for field in outline.merged(graphs, wanted)}
    return ModelMetadata(
        producer_name=text(model.get(ModelTag.PRODUCER_NAME, b"")),
        graph_name=text(graph.get(_GRAPH_NAME, b"")),
        domain=text(model.get(_DOMAIN, b"")),
        description=text(model.get(_DESCRIPTION, b"")),
        graph_description=text(graph.get(_GRAPH_DESCRIPTION, b"")),
        version=signed(model.get(_VERSION, _NO_VERSION), 64),
        custom_metadata_map=signature.metadata(outline),
    )


def overridable(catalog: Catalog) -> list[ValueInfo]:
    """The inputs that have an initializer for their default."""
    if signature.ir_version(catalog.outline) < _FIRST_IR_WITH_OVERRIDES:
        return []
    declared = (
        signature.value_info(f[4]) for f in catalog.outline.graph_fields(GraphTag.INPUT, VALUE)
    )
    return [value for value in declared if value.name in catalog.initializers]

"""What onnxruntime tells of a model and onnxruntime-web does not, read from the model itself."""

from __future__ import annotations

from typing import NamedTuple

from onnxfs._format import signature
from onnxfs._format.catalog import Catalog
from onnxfs._format.outline import Outline
from onnxfs._format.schema import GraphTag, ModelTag
from onnxfs._format.signature import ValueInfo
from onnxfs._format.wire import SPAN, VALUE, signed, text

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
    tags = ModelTag.PRODUCER_NAME, ModelTag.DOMAIN, ModelTag.MODEL_VERSION, ModelTag.DOC_STRING
    wanted = dict.fromkeys(tags, VALUE)
    model = {field[0]: field[4] for field in outline.fields(0, outline.size, wanted)}
    graphs = outline.fields(0, outline.size, {ModelTag.GRAPH: SPAN})
    wanted = dict.fromkeys((GraphTag.NAME, GraphTag.DOC_STRING), VALUE)
    graph = {field[0]: field[4] for field in outline.merged(graphs, wanted)}
    return ModelMetadata(
        producer_name=text(model.get(ModelTag.PRODUCER_NAME, b"")),
        graph_name=text(graph.get(GraphTag.NAME, b"")),
        domain=text(model.get(ModelTag.DOMAIN, b"")),
        description=text(model.get(ModelTag.DOC_STRING, b"")),
        graph_description=text(graph.get(GraphTag.DOC_STRING, b"")),
        version=signed(model.get(ModelTag.MODEL_VERSION, _NO_VERSION), 64),
        custom_metadata_map=signature.metadata(outline),
    )


def overridable(catalog: Catalog) -> list[ValueInfo]:
    """The inputs that have an initializer for their default. Old models list every initializer."""
    if signature.ir_version(catalog.outline) < _FIRST_IR_WITH_OVERRIDES:
        return []
    declared = (
        signature.value_info(f[4]) for f in catalog.outline.graph_fields(GraphTag.INPUT, VALUE)
    )
    return [value for value in declared if value.name in catalog.initializers]

"""Finds what some values need, and describes a model of only that.

Nothing is copied: the part is an outline of the same file that hides the rest.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from onnxfs._base.limits import MAX_MESSAGES
from onnxfs._base.messages import invalid_model, quote
from onnxfs._extract.declarations import Declarations, Inputs, stated_types
from onnxfs._extract.inference import infer
from onnxfs._format.catalog import Catalog
from onnxfs._format.graph import Graph
from onnxfs._format.nodes import Node, decode_node
from onnxfs._format.schema import EntryTag, FunctionTag, GraphTag, ModelTag
from onnxfs._format.wire import SPAN, VALUE, Field, fields_of, tag_of, text
from onnxfs._read.files import Files
from onnxfs.errors import FeedError, FormatError, LimitError

_MOST_NAMED = 12
_PARAMETERS = tag_of(2)
"""`TensorAnnotation.quant_parameter_tensor_names`."""
_FUNCTION_KEY = FunctionTag.DOMAIN, FunctionTag.NAME, FunctionTag.OVERLOAD


def extract(
    catalog: Catalog, files: Files, outputs: Iterable[str], inputs: Inputs | None
) -> tuple[Catalog, Files]:
    """The arguments are those of `Model.extract`."""
    files.check_open()
    wanted = list(dict.fromkeys([outputs] if isinstance(outputs, str) else outputs))
    if not wanted:
        raise ValueError("outputs= names no value. `Model.nodes` shows what each node computes.")
    cut = None if inputs is None else stated_types(inputs)
    try:
        return _typed_part(Graph(catalog), wanted, cut), files.share()
    except (FormatError, LimitError) as error:
        raise invalid_model(files.model.label, error) from None


def _typed_part(graph: Graph, outputs: list[str], cut: dict[str, bytes | None] | None) -> Catalog:
    """Inference sees only the nodes that lead to a value whose type is not declared."""
    for name in (*outputs, *(cut or ())):
        graph.check(name)
    declarations = Declarations(graph, cut or {})
    part = _part(graph, outputs, cut, declarations)
    if not declarations.untyped([*outputs, *(cut or ())]):
        return part
    if inputs := declarations.untyped(cut or ()):
        declarations.learn(infer(_part(graph, inputs, None, declarations)))
        declarations.check_inputs(inputs)
        part = _part(graph, outputs, cut, declarations)
    if declarations.untyped(outputs):
        declarations.learn(infer(part))
    ends = part.outline.graph_fields(GraphTag.OUTPUT, SPAN)
    return Catalog(part.outline.edited(ends, declarations.fields(GraphTag.OUTPUT, outputs)))


def _part(
    graph: Graph, outputs: list[str], cut: Collection[str] | None, declarations: Declarations
) -> Catalog:
    kept, needed = _trace(graph, outputs, cut or ())
    present = needed.union(*(graph.node(index).outputs for index in kept))
    annotations = graph.named(GraphTag.QUANTIZATION_ANNOTATION)
    parameters = _parameters_of(field for name, field in annotations if name in present)
    needed.update(name for name, _ in graph.initializers if name in parameters)
    stored = {name for name, _ in graph.initializers if name in needed} - set(cut or ())
    inputs = _inputs(graph, kept, needed, stored, cut)
    added = declarations.fields(GraphTag.INPUT, inputs) + declarations.fields(
        GraphTag.OUTPUT, outputs
    )

    inner = present.difference(inputs, outputs)
    outline = graph.catalog.outline
    dropped = [
        *(field for index, field in enumerate(graph.node_fields) if index not in kept),
        *(field for name, field in graph.initializers if name not in stored),
        *(field for _, field in graph.inputs),
        *graph.fields(GraphTag.OUTPUT, SPAN),
        *(field for name, field in declarations.value_info if name not in inner),
        *(field for name, field in annotations if name not in present),
        *outline.fields(0, outline.size, {ModelTag.TRAINING_INFO: SPAN}),
        *_uncalled_functions(graph, map(graph.node, kept)),
    ]
    return Catalog(outline.edited(dropped, added))


def _trace(graph: Graph, outputs: list[str], cut: Collection[str]) -> tuple[set[int], set[str]]:
    """The nodes and the values that the outputs depend on, as far back as the cut."""
    kept: set[int] = set()
    needed = set(outputs)
    pending, producers = list(outputs), graph.producers
    while pending:
        name = pending.pop()
        if name in cut or (index := producers.get(name)) is None or index in kept:
            continue
        kept.add(index)
        for read in graph.reads(graph.node(index)):
            if read not in needed:
                needed.add(read)
                pending.append(read)
    return kept, needed


def _parameters_of(annotations: Iterable[Field]) -> set[str]:
    """The names of the scales and zero points that quantization annotations refer to."""
    return {
        text(name[4])
        for annotation in annotations
        for entry in fields_of(annotation[4], {_PARAMETERS: VALUE})
        for name in fields_of(entry[4], {EntryTag.VALUE: VALUE})
    }


def _inputs(
    graph: Graph, kept: set[int], needed: set[str], stored: set[str], cut: Collection[str] | None
) -> list[str]:
    """The inputs of the part. One that an initializer supplies stays an input, as IR 3 demands."""
    if undefined := sorted(
        name for name in needed.difference(cut or ()) if not graph.defines(name)
    ):
        raise FormatError(f"nothing in it defines {_listed(undefined)}.")
    own = list(dict.fromkeys(name for name, _ in graph.inputs if name in needed))
    if cut is None:
        return own
    if unfed := [name for name in own if name not in cut and name not in stored]:
        raise FeedError(
            f"The cut leaves {_listed(unfed)} unfed. Add to the inputs either that, or the values "
            "that are computed from it."
        )
    for name in cut:
        if (index := graph.producers.get(name, -1)) in kept:
            others = [n for n in graph.node(index).outputs if n in needed and n not in cut]
            raise FeedError(
                f"{quote(name)} cannot be an input while its node still runs to compute "
                f"{_listed(others)}. Make all of them inputs, or none."
            )
    return [*cut, *(name for name in own if name in stored)]


def _uncalled_functions(graph: Graph, nodes: Iterable[Node]) -> list[Field]:
    outline = graph.catalog.outline
    uncalled: dict[tuple[str, ...], list[Field]] = {}
    for function in outline.merged(
        [(0, 0, 0, outline.size, None)], {ModelTag.FUNCTIONS: SPAN}, MAX_MESSAGES
    ):
        found = outline.merged((function,), dict.fromkeys(_FUNCTION_KEY, VALUE))
        labels = {field[0]: text(field[4]) for field in found}
        key = _call(*(labels.get(tag, "") for tag in _FUNCTION_KEY))
        uncalled.setdefault(key, []).append(function)
    pending = [(graph, node) for node in nodes] if uncalled else []
    while pending:
        scope, node = pending.pop()
        pending += _inner_nodes(scope, node.attributes)
        for function in uncalled.pop(_call(node.domain, node.op_type, node.overload), ()):
            body = outline.merged((function,), {FunctionTag.NODE: SPAN}, MAX_MESSAGES)
            pending += [(graph, decode_node(outline, field)) for field in body]
            defaults = outline.merged((function,), {FunctionTag.ATTRIBUTE_PROTO: SPAN})
            pending += _inner_nodes(graph, defaults)
    return [function for functions in uncalled.values() for function in functions]


def _call(domain: str, name: str, overload: str) -> tuple[str, ...]:
    return "" if domain == "ai.onnx" else domain, name, overload


def _inner_nodes(scope: Graph, attributes: Iterable[Field]) -> Iterator[tuple[Graph, Node]]:
    return ((graph, node) for graph in scope.subgraphs(attributes) for node in graph.nodes())


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(map(quote, names[:_MOST_NAMED])) + more

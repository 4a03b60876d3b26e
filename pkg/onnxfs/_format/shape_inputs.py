"""Finds the tensors that other tools can only take from inside the model file.

Shape inference fails on an external tensor whose values it wants, however large that is.
ONNX Runtime's optimizers also expect to find tiny constants there: they read the condition of an
If, and let one constant stand in for every equal one, including those that inference wants.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from onnxfs._base import dtypes
from onnxfs._format.catalog import Catalog, Entry, Site
from onnxfs._format.nodes import Node
from onnxfs._format.records import Record
from onnxfs._format.schema import FunctionTag
from onnxfs._format.wire import VALUE, text

_READ_INPUTS: dict[str, tuple[int, ...]] = {
    # The calls of getInputData and getShapeInput in onnx/defs, over all opsets.
    "AffineGrid": (1,),
    "BlackmanWindow": (0,),
    "CenterCropPad": (1,),
    "Col2Im": (1, 2),
    "ConstantOfShape": (0,),
    "DFT": (1, 2),
    "Expand": (1,),
    "HammingWindow": (0,),
    "HannWindow": (0,),
    "MelWeightMatrix": (0, 1),
    "OneHot": (0, 1),
    "Pad": (1, 3),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Resize": (1, 2, 3),
    "STFT": (1, 3),
    "Slice": (1, 2, 3, 4),
    "Split": (1,),
    "SplitToSequence": (1,),
    "Squeeze": (1,),
    "Tile": (1,),
    "TopK": (1,),
    "Unpack": (1,),
    "Unsqueeze": (1,),
    "Upsample": (1,),
    **{
        f"Reduce{kind}": (1,)
        for kind in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum")
    },
    "ReduceSumSquare": (1,),
    # ONNX Runtime's own. It also repeats some of the above in its domains, with the same inputs.
    "BeamSearch": (1, 3, 4),
    "ConvTransposeWithDynamicPads": (2,),
    "ExpandDims": (1,),
    "GreedySearch": (1,),
    "GroupQueryAttention": (6,),
    "MatMulFpQ4": (2,),
    "Sampling": (1,),
    "SparseAttention": (7,),
    "WhisperBeamSearch": (1, 3, 4),
}
_PROPAGATING = frozenset(
    ("Add", "Cast", "Concat", "Gather", "Mul", "Size", "Slice", "Squeeze", "Sub", "Unsqueeze")
)
"""With `data_prop`, inference reads any of their inputs that could be a shape."""

_REMOVABLE = ("Identity", "Cast")
"""An optimizer may take these out, and then infer shapes again."""

_TINY = 128
"""From this many bytes, ONNX Runtime itself moves a tensor out of the model, so it copes."""

_NEVER_EXTERNAL = ("training_info", "attribute_proto", "sparse_initializer")
_SCOPES = ("Graph", "Function")
_FUNCTION = dict.fromkeys((FunctionTag.NAME, FunctionTag.DOMAIN, FunctionTag.INPUT), VALUE)

_Scope: TypeAlias = tuple[int, ...]
"""The positions of a graph or function, and of those around it, innermost first."""
_Use: TypeAlias = tuple[_Scope, str]
"""A name, as it is seen from a scope."""
_Definition: TypeAlias = tuple[int, str]


def must_stay_inline(catalog: Catalog, entries: Sequence[Entry]) -> set[Record]:
    """Of these: strings, what inference or an optimizer may read, and tensors of other kinds.

    The last are all but initializers and Constants: parts of sparse tensors, training state and
    other attributes, which onnx or ONNX Runtime does not look for in a data file.
    """
    if not entries:
        return set()
    flow = _Flow(catalog)
    inline = set()
    for entry in entries:
        _, record, site = entry
        name = _value_name(catalog, entry)
        if name is None or record.type is dtypes.STRING:
            inline.add(record)
        else:
            flow.tensors[_scope_of(site)[0], name].append(record)
    inline.update(flow.reaching(flow.read))
    inline.update(filter(_could_be_shape, flow.reaching(flow.propagated)))
    inline.update(_tiny_constants(catalog, entries))
    return inline


class _Flow:
    """Which names are read, and where the value behind each name comes from."""

    def __init__(self, catalog: Catalog) -> None:
        self.read: list[_Use] = []
        self.propagated: list[_Use] = []
        self.tensors: dict[_Definition, list[Record]] = defaultdict(list)
        self._aliases: dict[_Definition, list[_Use]] = defaultdict(list)
        self._parameters: dict[tuple[str, str], list[list[_Definition]]] = defaultdict(list)
        nodes = []
        for site in catalog.sites():
            if site.kind == "Node":
                nodes.append(site)
            elif site.kind == "Function":
                self._add_function(catalog, site)
        relevant = {*_READ_INPUTS, *_PROPAGATING, *_REMOVABLE, *(n for _, n in self._parameters)}
        for site in nodes:
            if catalog.op_type(site) in relevant:
                self._add_node(_scope_of(site), catalog.node(site))

    def reaching(self, uses: list[_Use]) -> Iterator[Record]:
        """The tensors whose values these names may stand for."""
        pending = list(uses)
        seen: set[_Definition] = set()
        while pending:
            scope, name = pending.pop()
            for position in scope:
                definition = position, name
                if definition in self.tensors or definition in self._aliases:
                    if definition not in seen:
                        seen.add(definition)
                        yield from self.tensors.get(definition, ())
                        pending += self._aliases.get(definition, ())
                    break

    def _add_function(self, catalog: Catalog, site: Site) -> None:
        fields = [(field[0], text(field[4])) for field in catalog.fields(site, _FUNCTION)]
        last = dict(fields)
        key = last.get(FunctionTag.DOMAIN, ""), last.get(FunctionTag.NAME, "")
        # Overloads share a key, so a call counts as a call of each.
        self._parameters[key].append(
            [(_position(site), name) for tag, name in fields if tag == FunctionTag.INPUT]
        )

    def _add_node(self, scope: _Scope, node: Node) -> None:
        uses = [(scope, name) for name in node.inputs]
        self.read += [uses[at] for at in _READ_INPUTS.get(node.op_type, ()) if at < len(uses)]
        if node.op_type in _PROPAGATING:
            self.propagated += uses
        if node.op_type in _REMOVABLE and node.outputs:
            self._aliases[scope[0], node.outputs[0]] += uses
        for parameters in self._parameters.get((node.domain, node.op_type), ()):
            for parameter, argument in zip(parameters, uses, strict=False):
                self._aliases[parameter].append(argument)


def _value_name(catalog: Catalog, entry: Entry) -> str | None:
    """The name by which nodes use a dense initializer or a Constant. Other tensors have none."""
    lineage = entry.site.lineage()
    if any(step.field in _NEVER_EXTERNAL for step in lineage):
        return None
    # onnx.load passes over the initializers of a subgraph within a function.
    if entry.site.field == "initializer" and lineage[0].kind == "Function":
        return None
    graph, name = catalog.definition(entry)
    return name if graph else None


def _tiny_constants(catalog: Catalog, entries: Sequence[Entry]) -> set[Record]:
    """Tiny scalars and vectors, except the main graph's initializers that no node uses."""
    tiny = {
        record
        for _, record, _ in entries
        if record.nbytes < _TINY and (record.count == 1 or len(record.shape) < 2)
    }
    if not tiny:
        return tiny
    nodes = (catalog.node(site) for site in catalog.sites() if site.kind == "Node")
    used = {name for node in nodes for name in node.inputs}
    return tiny - {record for name, record in catalog.initializers.items() if name not in used}


def _could_be_shape(record: Record) -> bool:
    return len(record.shape) <= 1 and record.type.name in ("int32", "int64")


def _scope_of(site: Site) -> _Scope:
    scope = []
    while site.parent:
        site = site.parent
        if site.kind in _SCOPES:
            scope.append(_position(site))
    return tuple(scope)


def _position(site: Site) -> int:
    return site.occurrences[0][1]

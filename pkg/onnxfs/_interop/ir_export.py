"""From an opened model to an `onnx_ir.Model`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from onnxfs._base import dtypes
from onnxfs._base.collector import collector_paused
from onnxfs._base.messages import quote
from onnxfs._base.optional import require
from onnxfs._format.catalog import Catalog
from onnxfs._format.external import encode_reference
from onnxfs._format.records import Record
from onnxfs._format.rewrite import Edit
from onnxfs._format.wire import SHORT
from onnxfs._interop.ir_losses import cause_of, find_loss
from onnxfs._interop.proto_export import parse_edited
from onnxfs._read.files import Files
from onnxfs.errors import MissingPackageError, UnsupportedError

if TYPE_CHECKING:
    import onnx_ir

_LOWEST_VERSION = (1, 2)
"""Up to 1.0, `onnx_ir.save` empties a data file before it has read the tensors that lie there."""


async def to_ir(catalog: Catalog, files: Files) -> onnx_ir.Model:
    """onnx-ir parses the structure, in which each tensor that is not held is only a number."""
    ir = require("onnx_ir", "to_ir")
    if tuple(map(int, ir.__version__.split(".")[:2])) < _LOWEST_VERSION:
        raise MissingPackageError(
            f"to_ir needs onnx-ir 1.2 or later, not {ir.__version__}: `pip install -U onnx-ir`."
        )
    from onnxfs._interop.ir_tensor import StoredTensor

    files.check_open()
    lazy = [entry for entry in catalog.bulky_entries if _is_lazy(entry.record)]
    edits = [Edit(entry, [encode_reference(str(index), 0, 0)]) for index, entry in enumerate(lazy)]
    proto = await parse_edited(catalog, files, edits)
    if loss := find_loss(proto):
        raise _unsupported(files, f"it would drop {loss}")
    try:
        with collector_paused():
            model: onnx_ir.Model = ir.serde.deserialize_model(proto)
    except ir.serde.SerdeError as error:
        raise _unsupported(files, f"it says {cause_of(error)}") from error
    _restore_parameter_types(ir, model, proto)
    shared = files.share()

    def stored(tensor: Any) -> Any:
        if not isinstance(tensor, ir.ExternalTensor):
            return tensor
        return StoredTensor(shared, lazy[int(tensor.location)].record, tensor)

    if lazy:
        swap = _TensorSwap(ir, stored)
        swap.in_graph(model.graph)
        for function in model.functions.values():
            swap.in_attributes(function.attributes)
            swap.in_nodes(function)
    return model


def _is_lazy(record: Record) -> bool:
    is_long = record.stored_size > SHORT and record.type is not dtypes.STRING
    return is_long or record.location is not None


def _restore_parameter_types(ir: Any, model: onnx_ir.Model, proto: Any) -> None:
    """onnx-ir writes what a function declares about its inputs, but does not read it."""
    for function, function_proto in zip(model.functions.values(), proto.functions, strict=True):
        declared = {info.name: info for info in function_proto.value_info}
        for value in function.inputs:
            if value.name in declared:
                ir.serde.deserialize_value_info_proto(declared[value.name], value)


def _unsupported(files: Files, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"onnx-ir cannot hold {quote(files.model.label)}: {reason}. "
        "Edit the result of to_onnx(weights=False) instead."
    )


class _TensorSwap:
    """Puts `swap(tensor)` in the place of every tensor."""

    def __init__(self, ir: Any, swap: Callable[[Any], Any]) -> None:
        self._ir = ir
        self._swap = swap

    def in_graph(self, graph: Any) -> None:
        for value in graph.initializers.values():
            value.const_value = self._swap(value.const_value)
        self.in_nodes(graph)

    def in_nodes(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            if node.attributes:
                self.in_attributes(node.attributes)

    def in_attributes(self, attributes: Any) -> None:
        ir, kinds = self._ir, self._ir.AttributeType
        for name, old in list(attributes.items()):
            if (value := old.value) is None:
                continue
            if old.type == kinds.TENSOR:
                attributes[name] = ir.AttrTensor(name, self._swap(value), old.doc_string)
            elif old.type == kinds.TENSORS:
                attributes[name] = ir.AttrTensors(name, [*map(self._swap, value)], old.doc_string)
            elif old.type in (kinds.GRAPH, kinds.GRAPHS):
                for graph in [value] if old.type == kinds.GRAPH else value:
                    self.in_graph(graph)

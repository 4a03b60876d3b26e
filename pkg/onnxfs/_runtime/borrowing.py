"""Whether onnxruntime should use our buffers of weights in place, or copy them.

Borrowing needs one copy of the weights. But a borrowed weight that the runtime repacks, or moves
to a device, is then held twice for good, since nothing tells us that ours could go. Copying needs
two of everything while the session is made, and one after. Results are the same either way.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxfs._format.catalog import Catalog

BORROW = "session.use_external_initializer_file_buffers_directly"
_FIRST_RELEASE_TO_BORROW = (1, 31)

_ON_THE_CPU = ("CPUExecutionProvider", "AzureExecutionProvider")
_REPACKING = ("MatMul", "Gemm", "LSTM", "GRU", "Attention", "DequantizeLinear", "Cast", "Transpose")
"""Parts of the names of operators whose constant inputs are repacked, fused or folded."""


def should_borrow(ort: Any, catalog: Catalog, providers: Sequence[Any] | None) -> bool:
    """Yes, if the runtime will go on using at least half of the weights as they are."""
    if tuple(map(int, ort.__version__.split(".")[:2])) < _FIRST_RELEASE_TO_BORROW:
        return False
    if any(provider not in _ON_THE_CPU for provider in providers or ()):
        return False
    return 2 * _repacked_size(catalog) <= sum(r.nbytes for r in catalog.initializers.values())


def _repacked_size(catalog: Catalog) -> int:
    weights = catalog.initializers
    repacked: set[str] = set()
    for site in catalog.sites():
        op_type = catalog.op_type(site) if site.kind == "Node" else ""
        if any(part in op_type for part in _REPACKING):
            repacked.update(weights.keys() & catalog.node(site).inputs)
        elif "Conv" in op_type:  # Only the filters of images are reordered.
            filters = weights.keys() & catalog.node(site).inputs
            repacked.update(name for name in filters if len(weights[name].shape) == 4)
    return sum(weights[name].nbytes for name in repacked)

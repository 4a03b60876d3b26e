"""Moving tensors in any model gives what the same edits give in onnx."""

from contextlib import suppress
from random import Random

import onnxfs
from fuzz.scanner import seeds
from onnxfs._format.chunks import Extract
from onnxfs._format.external import encode_reference
from onnxfs._format.rewrite import Edit, inline, rewrite
from tests.format.oracle import clear_storage, parse, path_of
from tests.support.protos import tensors_in

__all__ = ["check", "seeds"]


def check(data: bytes) -> None:
    with suppress(onnxfs.Error), onnxfs.open(data) as model:
        catalog, random = model._catalog, Random(len(data))
        storages = [inline(b""), inline(bytes(200)), [encode_reference("w", 64, 8)]]
        edits = [Edit(e, random.choice(storages)) for e in catalog.entries if random.random() < 0.7]
        assert _join(rewrite(catalog.outline, []), data) == data
        written = _join(rewrite(catalog.outline, edits), data)
        if (expected := parse(data)) is None:
            return
        actual = parse(written)
        before, after = tensors_in(expected), tensors_in(actual)
        for entry, storage in edits:
            path = path_of(entry)
            clear_storage(before[path])
            before[path].MergeFromString(b"".join(storage))
            after[path].DiscardUnknownFields()
        assert actual.SerializeToString() == expected.SerializeToString()


def _join(chunks: list, data: bytes) -> bytes:
    return b"".join(data[c.offset :][: c.length] if isinstance(c, Extract) else c for c in chunks)

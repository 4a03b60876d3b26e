"""One save: lay the model out, check all that can be checked, and only then write."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from onnxfs._base.driver import T
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._read.files import Files
from onnxfs._read.reader import confirmed_sources
from onnxfs._save.commit import Contents
from onnxfs._save.layout import Layout, Policy
from onnxfs._save.outputs import Output
from onnxfs._save.replacement import encode_replacement


async def save_model(
    catalog: Catalog, files: Files, output: Output[T], policy: Policy, replace: Mapping[Record, Any]
) -> T:
    arrays = {record: encode_replacement(record, values) for record, values in replace.items()}
    layout = Layout(catalog, policy, arrays)
    sources = await confirmed_sources(files, layout.needed)
    if duplicates := catalog.duplicates():
        from onnxfs._save.duplicates import check_equal

        await check_equal(duplicates, files, arrays)
    model_file = cache(layout.model)
    model_file(tuple(output.names.data(len(layout.shards))))  # Raises if it would be too large.
    with files.model.meter.task(sum(record.nbytes for record in layout.needed)):
        return await output.write(Contents(layout.shards, model_file, sources, files))

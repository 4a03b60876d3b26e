"""One save: lay the model out, check all that can be checked, and only then write."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from onnxfs._base.collector import collector_paused
from onnxfs._base.driver import T
from onnxfs._format.catalog import Catalog
from onnxfs._format.records import Record
from onnxfs._read.files import Files
from onnxfs._read.reader import confirmed_sources
from onnxfs._save.commit import Contents
from onnxfs._save.duplicates import check_equal
from onnxfs._save.layout import Layout, Policy
from onnxfs._save.outputs import Output
from onnxfs._save.references import check_keepable
from onnxfs._save.replacement import COMPUTED, Replacements


async def save_model(
    catalog: Catalog,
    files: Files,
    output: Output[T],
    policy: Policy,
    replace: Mapping[Record, Any],
    other_models: Collection[Files],
) -> T:
    meter = files.model.meter
    with meter.task(is_total_fixed=True):
        with collector_paused():
            duplicates = catalog.duplicates()
        new = Replacements(files)
        await new.add(replace, {entry.record for group in duplicates for entry in group})
        with collector_paused():
            layout = Layout(catalog, policy, {**new.held, **new.deferred})
        check_keepable(layout.kept, files, output.names.model)
        needed = [*layout.needed, *new.deferred]
        meter.expect(sum(record.nbytes for record in needed))
        sources = {**await confirmed_sources(files, needed), COMPUTED: new.source}
        await check_equal(duplicates, files, new.held)
        model_file = cache(collector_paused()(layout.model))
        model_file(tuple(output.names.data(len(layout.shards))))  # Raises if it would be too large.
        kept = layout.kept if policy.keep_references else None
        return await output.write(
            Contents(layout.shards, model_file, sources, files, other_models, kept)
        )

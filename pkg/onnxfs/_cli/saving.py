"""The commands that write a model."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import onnxfs
from onnxfs._base import dtypes
from onnxfs._cli.models import opened, opening, written
from onnxfs._cli.terminal import Bar, Report

_LAYOUT_OPTIONS = (
    "embed",
    "data_name",
    "size_threshold",
    "alignment",
    "align_threshold",
    "max_shard_size",
)


def convert(arguments: Namespace, bar: Bar) -> Report:
    # Given the source and not an opened model, `save` reads a URL in one pass.
    return _save(arguments.model, arguments, opening(arguments, bar))


def extract(arguments: Namespace, bar: Bar) -> Report:
    inputs = None if arguments.inputs is None else dict(map(_typed_input, arguments.inputs))
    with (
        opened(arguments, bar) as model,
        model.extract(outputs=arguments.outputs, inputs=inputs) as part,
    ):
        return _save(part, arguments, {})


def _save(model: Any, arguments: Namespace, options: dict[str, Any]) -> Report:
    layout = {name: value for name, value in vars(arguments).items() if name in _LAYOUT_OPTIONS}
    return written(onnxfs.save(model, arguments.output, **layout, **options))


def _typed_input(text: str) -> tuple[str, str | None]:
    name, _, dtype = text.rpartition("=")
    return (name, dtype) if name and dtype in dtypes.BY_NAME else (text, None)

"""The commands that describe a model's tensors and files."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from onnxfs._base.messages import printable
from onnxfs._cli.models import opened, select
from onnxfs._cli.remedies import worded
from onnxfs._cli.terminal import Bar, Exit, Report, table
from onnxfs._display import wording

if TYPE_CHECKING:
    from onnxfs import Model, Tensor

_LONGEST_VALUE = 200


def ls(arguments: Namespace, bar: Bar) -> Report:
    with opened(arguments, bar) as model:
        items = list(select(model, arguments.names).items())
    if arguments.sort:
        items.sort(key=lambda item: item[0] if arguments.sort == "name" else -item[1].nbytes)
    fields = ("dtype", "shape", "nbytes", "location", "offset")
    data = [{"name": key} | {field: getattr(t, field) for field in fields} for key, t in items]
    return Report(data, _listing(items))


def info(arguments: Namespace, bar: Bar) -> Report:
    model = opened(arguments, bar)
    model.close()  # What follows needs only its structure.
    tensors = model.tensors.values()
    data = {
        "source": model.source,
        "size": model.size,
        "producer": model.producer,
        "ir_version": model.ir_version,
        "opsets": model.opsets,
        "tensors": len(tensors),
        "elements": sum(tensor.size for tensor in tensors),
        "nbytes": sum(tensor.nbytes for tensor in tensors),
        "inputs": [value._asdict() for value in model.inputs],
        "outputs": [value._asdict() for value in model.outputs],
        "files": model.files,
        "operators": model.operators,
        "metadata": model.metadata,
    }
    return Report(data, _description(model))


def verify(arguments: Namespace, bar: Bar) -> Report:
    with opened(arguments, bar) as model:
        problems = model.verify()
    data = [{"error": type(problem).__name__, "message": worded(problem)} for problem in problems]
    if not problems:
        return Report(data, [f"No problems in {wording.counted(len(model.tensors), 'tensor')}."])
    lines = [printable(worded(problem)) for problem in problems]
    return Report(data, [*lines, f"{wording.counted(len(problems), 'problem')}."], Exit.BAD_MODEL)


def _listing(items: list[tuple[str, Tensor]]) -> Iterator[str]:
    rows = [(*wording.tensor_cells(tensor), key) for key, tensor in items]
    yield from table([("TYPE", "SHAPE", "SIZE", "STORED", "NAME"), *rows], right=[2])
    yield wording.totals([tensor for _, tensor in items])


def _description(model: Model) -> Iterator[str]:
    yield from table([("Model", model.source), *wording.overview(model)])
    for title, rows in wording.sections(model).items():
        short = [[wording.shorten(cell, _LONGEST_VALUE) for cell in row] for row in rows]
        yield from ("", title)
        yield from (f"  {line}" for line in table(short, right=[1] if title == "Operators" else []))

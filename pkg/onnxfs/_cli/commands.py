"""The five commands. Each returns its result both as lines of text and as JSON data."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import onnxfs
from onnxfs import Model, Tensor
from onnxfs._base.messages import printable
from onnxfs._cli.terminal import Bar, Exit, UsageError, table
from onnxfs._display import wording

_LONGEST_VALUE = 200
_LAYOUT_OPTIONS = ("embed", "size_threshold", "alignment", "align_threshold", "max_shard_size")


class Report(NamedTuple):
    data: Any
    lines: Iterable[str]
    exit: Exit = Exit.OK


def ls(model: Model, arguments: Namespace, _: Bar) -> Report:
    items = list((_select(model, arguments.names) or model.tensors).items())
    if arguments.sort:
        items.sort(key=lambda item: item[0] if arguments.sort == "name" else -item[1].nbytes)
    fields = ("dtype", "shape", "nbytes", "location", "offset")
    data = [{"name": key} | {field: getattr(t, field) for field in fields} for key, t in items]
    return Report(data, _listing(items))


def info(model: Model, _: Namespace, __: Bar) -> Report:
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


def verify(model: Model, _: Namespace, __: Bar) -> Report:
    problems = model.verify()
    data = [{"error": type(problem).__name__, "message": str(problem)} for problem in problems]
    if not problems:
        return Report(data, [f"No problems in {wording.counted(len(model.tensors), 'tensor')}."])
    lines = [printable(str(problem)) for problem in problems]
    return Report(data, [*lines, f"{wording.counted(len(problems), 'problem')}."], Exit.BAD_MODEL)


def get(model: Model, arguments: Namespace, bar: Bar) -> Report:
    from onnxfs._cli.export import export

    if arguments.output == "-" and arguments.json:
        raise UsageError("--json and `-o -` both want standard output. Drop one.")
    _refuse_own_file(model, arguments)
    tensors = _select(model, arguments.names) or model.initializers
    export(model, tensors, arguments.index, arguments.output, bar)
    return _written([] if arguments.output == "-" else [arguments.output])


def convert(model: Model, arguments: Namespace, _: Bar) -> Report:
    layout = {name: value for name, value in vars(arguments).items() if name in _LAYOUT_OPTIONS}
    try:
        return _written(onnxfs.save(model, arguments.output, **layout))
    except ValueError as error:
        if isinstance(error, onnxfs.Error):
            raise
        raise UsageError(str(error)) from None


COMMANDS: dict[str, Callable[[Model, Namespace, Bar], Report]] = {
    command.__name__: command for command in (ls, info, verify, get, convert)
}


def _select(model: Model, names: list[str]) -> dict[str, Tensor]:
    """An exact name wins over a pattern, since names may hold brackets and stars."""
    tensors = model.tensors
    selected = {}
    for name in names:
        keys = [] if name in tensors else [key for key in tensors if fnmatchcase(key, name)]
        try:
            selected.update({key: tensors[key] for key in keys or [name]})
        except KeyError as error:
            raise UsageError(*error.args) from None
    return selected


def _refuse_own_file(model: Model, arguments: Namespace) -> None:
    folder = arguments.base or os.path.dirname(model.source)
    own = [model.source, *(os.path.join(folder, path) for path in model.files)]
    if os.path.exists(arguments.output) and any(
        os.path.exists(path) and os.path.samefile(path, arguments.output) for path in own
    ):
        raise UsageError(f"{arguments.output!r} is one of the model's files. Name another output.")


def _listing(items: list[tuple[str, Tensor]]) -> Iterator[str]:
    rows = [
        (t.dtype, wording.shape_text(t.shape), wording.byte_size(t.nbytes), wording.place(t), key)
        for key, t in items
    ]
    yield from table([("TYPE", "SHAPE", "SIZE", "STORED", "NAME"), *rows], right=[2])
    yield wording.totals([tensor for _, tensor in items])


def _description(model: Model) -> Iterator[str]:
    yield from table([("Model", model.source), *wording.overview(model)])
    for title, rows in wording.sections(model).items():
        short = [[wording.shorten(cell, _LONGEST_VALUE) for cell in row] for row in rows]
        yield from ("", title)
        yield from (f"  {line}" for line in table(short, right=[1] if title == "Operators" else []))


def _written(paths: Iterable[str | os.PathLike[str]]) -> Report:
    sizes = {os.fspath(path): os.path.getsize(path) for path in paths}
    data = [{"path": path, "size": size} for path, size in sizes.items()]
    return Report(
        data, table([(wording.byte_size(n), path) for path, n in sizes.items()], right=[0])
    )

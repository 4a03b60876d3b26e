"""What the commands share: opening the model, choosing its tensors, and naming written files."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import onnxfs
from onnxfs._base.messages import no_such
from onnxfs._cli.terminal import Bar, Report, UsageError, table
from onnxfs._display import wording
from onnxfs._io import paths

if TYPE_CHECKING:
    from onnxfs import Model, Tensor


def opening(arguments: Namespace, bar: Bar) -> dict[str, Any]:
    """The options for `open`."""
    headers = dict(arguments.header)
    return {"base": arguments.base, "headers": headers, "cache": arguments.cache, "progress": bar}


def opened(arguments: Namespace, bar: Bar) -> Model:
    return onnxfs.open(arguments.model, **opening(arguments, bar))


def select(model: Model, names: list[str]) -> dict[str, Tensor]:
    """The tensors that these names or patterns stand for, or with none, all of them."""
    (found,) = select_in_each([model], names)
    return found


def select_in_each(models: list[Model], names: list[str]) -> list[dict[str, Tensor]]:
    """As `select`. A name has to be in only one of the models."""
    named = [wording.named_tensors(model) for model in models]
    if not names:
        return named
    selected: list[dict[str, Tensor]] = [{} for _ in models]
    for name in names:
        matches = [_matching(name, *pair) for pair in zip(named, models, strict=True)]
        if not any(matches):
            raise no_such("tensor", name, (key for keys in named for key in keys))
        for tensors, more in zip(selected, matches, strict=True):
            tensors.update(more)
    return selected


def _matching(name: str, named: Mapping[str, Tensor], model: Model) -> dict[str, Tensor]:
    """An exact name wins over a pattern, since names may hold brackets and stars."""
    if tensor := named.get(name) or model.tensors.get(name):
        return {name: tensor}
    by_name, by_place = (
        {key: tensors[key] for key in tensors if fnmatchcase(key, name)}
        for tensors in (named, model.tensors)
    )
    return by_name or by_place


def local_path(name: str) -> str:
    """The path that `open` and `save` would take this name for. Not every shell expands `~`."""
    return os.path.expanduser(paths.to_write(name))


def refuse_own_file(model: Model, arguments: Namespace) -> None:
    folder = local_path(arguments.base) if arguments.base else os.path.dirname(model.source)
    own = [model.source, *(os.path.join(folder, path) for path in model.files)]
    if os.path.exists(arguments.output) and any(
        os.path.exists(path) and os.path.samefile(path, arguments.output) for path in own
    ):
        raise UsageError(f"{arguments.output!r} is one of the model's files. Name another output.")


def written(files: Iterable[str]) -> Report:
    sizes = {path: os.path.getsize(path) for path in files}
    data = [{"path": path, "size": size} for path, size in sizes.items()]
    return Report(
        data, table([(wording.byte_size(n), path) for path, n in sizes.items()], right=[0])
    )

"""What the command line accepts."""

from __future__ import annotations

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import NoReturn

import onnxfs
from onnxfs._cli.models import local_path
from onnxfs._cli.terminal import Exit, UsageError

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)
_HEADER = re.compile(r"([\w-]+): *([ -~]*)", re.ASCII)
_NAMES = "a tensor's name, or a pattern such as 'encoder.*.bias'"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str]) -> Namespace:
    parser = _Parser(prog="onnxfs", description="Look into ONNX models on disk or behind a URL.")
    parser.add_argument("--version", action="version", version=f"onnxfs {onnxfs.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    # Each is the function of its name in that module, which is imported only if it runs.
    for name, module, purpose, add_arguments in (
        ("ls", "commands", "list the tensors, without reading them", _ls),
        ("info", "commands", "show the inputs, outputs, operators and metadata", _model),
        ("nodes", "nodes", "list the nodes, with what each reads and computes", _nodes),
        ("verify", "commands", "check every tensor against its file", _model),
        ("get", "export", "write tensors to a .npy, .npz or .safetensors file", _get),
        ("convert", "saving", "save a copy with external, embedded or sharded data", _convert),
        ("extract", "saving", "save only the part that some values need", _extract),
        ("run", "run", "run the model, and show its outputs and the time", _run),
        ("diff", "diff", "show which tensors of two models differ, and by how much", _diff),
        ("cache", "cache", "list, fill or clear the cache of remote models", _cache),
    ):
        command = commands.add_parser(name, help=purpose, description=f"{name}: {purpose}")
        command.set_defaults(command=name, module=module)
        add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    # Only a parser without subcommands lets options stand among the names.
    if argv and argv[0] in commands.choices:
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv or ["--help"])


def _model(command: ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help="a path, a URL or hf://owner/repo/path")
    command.add_argument(
        "--cache", action="store_true", help="keep what is fetched, for later runs"
    )
    _access(command)


def _cache(command: ArgumentParser) -> None:
    add = command.add_argument
    add("action", nargs="?", default="list", choices=("list", "prefetch", "clear"))
    add("models", nargs="*", default=[], metavar="MODEL", help="a URL or hf://owner/repo/path")
    add("--folder", help="the cache's folder (default: ONNXFS_CACHE, or the user's cache)")
    _access(command)


def _access(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--base", metavar="PLACE", help="the folder or URL that holds the external data")
    purpose, form = "send this header to the model's origin", "'NAME: VALUE'"
    add("-H", "--header", type=_header, action="append", default=[], metavar=form, help=purpose)


def _ls(command: ArgumentParser) -> None:
    _model(command)
    add = command.add_argument
    add("names", nargs="*", default=[], metavar="NAME", help=f"{_NAMES} (default: all)")
    add("--sort", choices=("name", "size"), help="by name, or largest first (default: file order)")


def _nodes(command: ArgumentParser) -> None:
    _model(command)
    purpose = "the name of a node, an operator or a value, or a pattern (default: all)"
    command.add_argument("names", nargs="*", default=[], metavar="NAME", help=purpose)


def _get(command: ArgumentParser) -> None:
    _model(command)
    add = command.add_argument
    add("names", nargs="*", default=[], metavar="NAME", help=f"{_NAMES} (default: initializers)")
    purpose = ".npy, .npz, .safetensors, or - to pipe a .npy"
    add("-o", "--output", type=local_path, required=True, metavar="FILE", help=purpose)
    add("--constants", action="store_true", help="also the value of every Constant node")
    add("--index", type=_index, default=(), help="only this part, such as 100:110 or 0,::2")


def _convert(command: ArgumentParser) -> None:
    _model(command)
    add = command.add_argument
    add("output", metavar="OUTPUT", help="the model file to write")
    add("--embed", action="store_true", help="put every tensor in the model file")
    add(
        "--data-name", default=SUPPRESS, metavar="NAME", help="the data file (default: OUTPUT.data)"
    )
    for option, purpose in (
        ("--size-threshold", "tensors of this size or more go to a data file (default: 1KiB)"),
        ("--alignment", "large tensors start at a multiple of this (default: 4KiB)"),
        ("--align-threshold", "the size above which a tensor is large (default: 1MiB)"),
        ("--max-shard-size", "split the data into files of at most this size, such as 2GB"),
    ):
        add(option, type=_size, default=SUPPRESS, metavar="SIZE", help=purpose)


def _extract(command: ArgumentParser) -> None:
    _convert(command)
    add = partial(command.add_argument, nargs="+", action="extend")
    add("--outputs", required=True, metavar="VALUE", help="the values to compute")
    add("--inputs", metavar="VALUE[=DTYPE]", help="the values to cut at (default: the inputs)")


def _run(command: ArgumentParser) -> None:
    _model(command)
    add = command.add_argument
    purpose = "a .npz file of inputs, or a .npy file for one (default: generated)"
    add("feeds", nargs="*", default=[], metavar="[INPUT=]FILE", help=purpose)
    purpose = "the length of a named dimension of generated inputs (default: 1)"
    add("--dim", type=_dimension, action="append", default=[], metavar="NAME=N", help=purpose)
    purpose = "any values of the graph (default: its outputs)"
    add("--outputs", nargs="+", action="extend", metavar="VALUE", help=purpose)
    add("--lazy", action="store_true", help="read only the rows of look-up tables that are used")
    purpose = "also write them to .npy, .npz or .safetensors"
    add("-o", "--output", type=local_path, metavar="FILE", help=purpose)


def _diff(command: ArgumentParser) -> None:
    _model(command)
    command.set_defaults(error_status=Exit.USAGE)  # As with diff(1), 1 means only "they differ".
    add = command.add_argument
    add("other", metavar="OTHER", help="the model to compare it with")
    add("names", nargs="*", default=[], metavar="NAME", help=f"{_NAMES} (default: all)")
    add("--other-base", metavar="PLACE", help="as --base, for OTHER")
    add("--atol", type=_tolerance, default=0.0, help="ignore differences up to this")
    add("--rtol", type=_tolerance, default=0.0, help="and up to this fraction of MODEL's value")


def _dimension(text: str) -> tuple[str, int]:
    name, _, length = text.rpartition("=")
    if not (name and length.isdecimal()):
        raise ArgumentTypeError(f"{text!r} is not a dimension such as batch_size=8")
    return name, int(length)


def _tolerance(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < inf:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a tolerance such as 1e-5")


def _size(text: str) -> int:
    if not (match := _SIZE.fullmatch(text)):
        raise ArgumentTypeError(f"{text!r} is not a size such as 4096, 64KiB or 1.5GB")
    amount, prefix, binary = match.groups("")
    unit: int = (1024 if binary else 1000) ** " kmgt".index(prefix.lower())
    return round(float(amount) * unit)


def _header(text: str) -> tuple[str, str]:
    if not (match := _HEADER.fullmatch(text)):
        # The text may hold a token, so it is not repeated.
        raise ArgumentTypeError("write it as 'Name: value'")
    return match[1], match[2]


def _index(text: str) -> tuple[int | slice, ...]:
    try:
        return tuple(map(_index_term, text.strip("[]").split(",")))
    except (TypeError, ValueError):
        raise ArgumentTypeError(f"{text!r} is not an index such as 100:110 or 0,::2") from None


def _index_term(text: str) -> int | slice:
    if ":" not in text:
        return int(text)
    return slice(*(int(part) if part.strip() else None for part in text.split(":")))

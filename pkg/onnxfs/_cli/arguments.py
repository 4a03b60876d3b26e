"""What the command line accepts."""

from __future__ import annotations

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import NoReturn

import onnxfs
from onnxfs._cli.terminal import UsageError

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
    for name, purpose, add_arguments in (
        ("ls", "list the tensors, without reading them", _ls),
        ("info", "show the inputs, outputs, operators and metadata", None),
        ("verify", "check every tensor against its file", None),
        ("get", "write tensors to a .npy or .npz file", _get),
        ("convert", "save a copy with external, embedded, aligned or sharded data", _convert),
    ):
        command = commands.add_parser(name, help=purpose, description=f"{name}: {purpose}")
        command.set_defaults(command=name)
        _common(command)
        if add_arguments:
            add_arguments(command)
    # Only a parser without subcommands lets options stand among the names.
    if argv and argv[0] in commands.choices:
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv or ["--help"])


def _common(command: ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help="a path, a URL or hf://owner/repo/path")
    add = command.add_argument_group("options of every command").add_argument
    add("--json", action="store_true", help="print the result as JSON")
    add("-q", "--quiet", action="store_true", help="show no progress")
    add("--base", metavar="PLACE", help="the folder or URL that holds the external data")
    add("--cache", action="store_true", help="keep what is fetched, for later runs")
    add(
        "-H",
        "--header",
        type=_header,
        action="append",
        default=[],
        metavar="'NAME: VALUE'",
        help="send this header to the model's origin",
    )


def _ls(command: ArgumentParser) -> None:
    add = command.add_argument
    add("names", nargs="*", default=[], metavar="NAME", help=f"{_NAMES} (default: all)")
    add("--sort", choices=("name", "size"), help="by name, or largest first (default: file order)")


def _get(command: ArgumentParser) -> None:
    add = command.add_argument
    add("names", nargs="*", default=[], metavar="NAME", help=f"{_NAMES} (default: initializers)")
    add("-o", "--output", required=True, metavar="FILE", help=".npy, .npz, or - to pipe a .npy")
    add("--index", type=_index, default=(), help="only this part, such as 100:110 or 0,::2")


def _convert(command: ArgumentParser) -> None:
    add = command.add_argument
    add("output", metavar="OUTPUT", help="the model file to write")
    add("--embed", action="store_true", help="put every tensor in the model file")
    for option, purpose in (
        ("--size-threshold", "tensors of this size or more go to a data file (default: 1KiB)"),
        ("--alignment", "large tensors start at a multiple of this (default: 4KiB)"),
        ("--align-threshold", "the size above which a tensor is large (default: 1MiB)"),
        ("--max-shard-size", "split the data into files of at most this size, such as 2GB"),
    ):
        add(option, type=_size, default=SUPPRESS, metavar="SIZE", help=purpose)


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

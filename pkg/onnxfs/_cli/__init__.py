"""The `onnxfs` command."""

from __future__ import annotations

import json
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from importlib import import_module

import onnxfs
from onnxfs._cli.arguments import parse
from onnxfs._cli.remedies import worded
from onnxfs._cli.terminal import Bar, Exit, Report, complain, process_settings


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    arguments = Namespace()
    try:
        with process_settings(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            return _run(arguments := parse(sys.argv[1:] if argv is None else argv))
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except (onnxfs.Error, OSError, KeyError, ValueError) as error:
        complain(worded(error))
        return int(getattr(arguments, "error_status", Exit.of(error)))


def _run(arguments: Namespace) -> int:
    command = getattr(import_module(f"onnxfs._cli.{arguments.module}"), arguments.command)
    with closing(Bar(visible=sys.stderr.isatty() and not arguments.quiet)) as bar:
        report: Report = command(arguments, bar)
    if arguments.json:
        print(json.dumps(report.data, indent=2))
    else:
        sys.stdout.writelines(f"{line}\n" for line in report.lines)
    sys.stdout.flush()
    return report.exit

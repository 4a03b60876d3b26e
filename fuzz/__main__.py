"""Run one target under atheris: `python -m fuzz scanner --seconds 120`.

What it learns, and any input that fails, is kept in build/fuzz/. Name such a file to run it again.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

import atheris

from fuzz import TARGETS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("inputs", nargs="*", help="files to run again, in place of fuzzing")
    parser.add_argument("--seconds", type=int, default=120)
    arguments = parser.parse_args()

    # The library imports some modules on first use, so the hook stays on throughout.
    with atheris.instrument_imports(include=["onnxfs"]):
        target = import_module(f"fuzz.{arguments.target}")
        corpus = Path("build/fuzz", arguments.target)
        corpus.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(target.seeds()):
            (corpus / f"seed-{index}").write_bytes(seed)
        flags = [
            f"-max_total_time={arguments.seconds}",
            "-timeout=10",
            f"-artifact_prefix={corpus}-",
        ]
        atheris.Setup([sys.argv[0], *flags, *(arguments.inputs or [str(corpus)])], target.check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()

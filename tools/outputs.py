"""Where build outputs go, and how they get there while other runs are reading them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


def indexes_last(path: Path) -> tuple[bool, int]:
    """A JSON file vouches for the files beside and below it, so it must appear after them."""
    return path.suffix == ".json", -len(path.parts)


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield an empty folder, then move each file written there into `destination` atomically."""
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD, prefix=".staging-") as name:
        stage = Path(name)
        yield stage
        for file in sorted(stage.rglob("*"), key=indexes_last):
            if file.is_file():
                target = destination / file.relative_to(stage)
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)

"""Where build outputs go, and how they get there while other runs are reading them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield an empty folder, then move each file written there into `destination` atomically."""
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD, prefix=".staging-") as name:
        stage = Path(name)
        yield stage
        # JSON files are indexes of the others, so they must not appear first.
        for file in sorted(stage.rglob("*"), key=lambda path: path.suffix == ".json"):
            if file.is_file():
                target = destination / file.relative_to(stage)
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)

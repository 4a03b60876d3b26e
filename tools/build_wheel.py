"""Build the wheel into a folder, with a manifest from which a page learns its name."""

import json
import sys
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tools.outputs import ROOT, staged


def build_wheel(destination: Path) -> None:
    with staged(destination) as stage:
        (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(stage), versions=["standard"])
        (stage / "manifest.json").write_text(json.dumps({"wheel": Path(wheel).name}))


if __name__ == "__main__":
    build_wheel(Path(sys.argv[1]))

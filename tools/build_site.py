"""Add the page, the wheel and the sample model to the static site."""

import shutil
import sys
from pathlib import Path

from tools.build_wheel import build_wheel
from tools.outputs import ROOT, staged
from tools.sample_model import save_sample_model


def build_site(destination: Path) -> None:
    with staged(destination) as stage:
        shutil.copytree(ROOT / "web", stage, dirs_exist_ok=True)
        build_wheel(stage / "wheel")
        save_sample_model(stage / "models")


if __name__ == "__main__":
    build_site(Path(sys.argv[1]))

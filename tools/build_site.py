"""Add the explorer, the wheel, onnxruntime-web and the sample model to the static site."""

import shutil
import sys
import zipfile
from pathlib import Path

from tools.build_wheel import build_wheel
from tools.outputs import BUILD, ROOT, staged
from tools.sample_model import save_sample_model

WEB = ROOT / "web"
ORT_PACKAGE = ROOT / "node_modules" / "onnxruntime-web" / "dist"
ORT_FILES = ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm")
PYODIDE_FOLDER = "pyodide"
"""Filled by `gather_pyodide`, which needs the network and so runs only when its pins change."""


def build_site(destination: Path) -> None:
    if not destination.resolve().parent.is_relative_to(BUILD.resolve()):
        raise SystemExit("The build deletes whatever else is in its folder. Name one under build/.")
    with staged(destination) as stage:
        unserved = shutil.ignore_patterns("explorer", "__pycache__", ".*")
        shutil.copytree(WEB, stage, ignore=unserved, dirs_exist_ok=True)
        pack_explorer(stage / "explorer.zip")
        build_wheel(stage / "wheel")
        save_sample_model(stage / "models")
        (stage / "ort").mkdir()
        for name in ORT_FILES:
            shutil.copyfile(ORT_PACKAGE / name, stage / "ort" / name)
        built = {path.relative_to(stage) for path in stage.rglob("*")}
    remove_leftovers(destination, built)


def pack_explorer(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for module in sorted((WEB / "explorer").rglob("*.py")):
            archive.write(module, module.relative_to(WEB))


def remove_leftovers(site: Path, built: set[Path]) -> None:
    """Delete what an earlier build wrote and this one did not."""
    for path in sorted(site.rglob("*"), reverse=True):
        name = path.relative_to(site)
        if name in built or name.parts[0] == PYODIDE_FOLDER:
            continue
        if path.is_dir():
            path.rmdir()
        else:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    build_site(Path(sys.argv[1]))

"""Build a JupyterLite site that holds the example notebooks and needs no other host."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.build_site import ORT_FILES, ORT_PACKAGE, WEB
from tools.build_wheel import build_wheel
from tools.gather_pyodide import LOCK_FILE, NPM_PACKAGE, gather_pyodide
from tools.outputs import BUILD, ROOT
from tools.sample_model import save_sample_model

SITE = BUILD / "notebooks"
PYODIDE = BUILD / "pyodide-notebook"
REQUIREMENTS = ROOT / "requirements" / "pyodide-notebook.txt"
KERNEL = {"pyodideUrl": "./pyodide/pyodide.mjs", "disablePyPIFallback": True}
SETTINGS = {"litePluginSettings": {"@jupyterlite/pyodide-kernel-extension:kernel": KERNEL}}


def build_notebooks() -> None:
    shutil.rmtree(SITE, ignore_errors=True)
    build_jupyterlite()
    if pins_changed():
        shutil.rmtree(PYODIDE, ignore_errors=True)
        gather_pyodide(PYODIDE, REQUIREMENTS, [])
    shutil.copytree(PYODIDE, SITE / "pyodide")
    build_wheel(SITE / "wheel")
    save_sample_model(SITE / "models")
    (SITE / "ort").mkdir()
    for name in ORT_FILES:
        shutil.copyfile(ORT_PACKAGE / name, SITE / "ort" / name)


def build_jupyterlite() -> None:
    options = ["--apps=lab", "--no-sourcemaps", f"--contents={WEB / 'notebooks'}"]
    command = [sys.executable, "-m", "jupyterlite_core", "build", f"--output-dir={SITE}", *options]
    # The builder reads its settings from the current folder, and leaves its own state there.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jupyter-lite.json").write_text(json.dumps({"jupyter-config-data": SETTINGS}))
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def pins_changed() -> bool:
    """Gathering needs the network, so it is not done again without cause."""
    lock = PYODIDE / LOCK_FILE
    pins = REQUIREMENTS, REQUIREMENTS.with_name("pyodide.txt"), NPM_PACKAGE / LOCK_FILE
    return not lock.exists() or any(pin.stat().st_mtime > lock.stat().st_mtime for pin in pins)


if __name__ == "__main__":
    build_notebooks()

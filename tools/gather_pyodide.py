"""Assemble a Pyodide distribution that needs no CDN: the runtime, wheels and a lock file."""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tools.outputs import ROOT, staged

NPM_PACKAGE = ROOT / "node_modules" / "pyodide"
RUNTIME_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip")
LOCK_FILE = "pyodide-lock.json"


def lock_entry(wheel: Path, python: str) -> dict[str, Any]:
    (metadata,) = (
        entry for entry in zipfile.Path(wheel).iterdir() if entry.name.endswith(".dist-info")
    )
    distribution = PathDistribution(metadata)
    environment = {
        "sys_platform": "emscripten",
        "platform_system": "Emscripten",
        "platform_machine": "wasm32",
        "python_version": python.rpartition(".")[0],
        "python_full_version": python,
        "extra": "",
    }
    return {
        "name": canonicalize_name(distribution.name),
        "version": distribution.version,
        "file_name": wheel.name,
        "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "package_type": "package",
        "install_dir": "site",
        "imports": [distribution.name.replace("-", "_")],
        "depends": [
            canonicalize_name(requirement.name)
            for requirement in map(Requirement, distribution.requires or [])
            if not requirement.marker or requirement.marker.evaluate(environment)
        ],
    }


def gather_pyodide(destination: Path, requirements: Path, wheels: Sequence[Path]) -> None:
    info = json.loads((NPM_PACKAGE / LOCK_FILE).read_text())["info"]
    with staged(destination) as stage:
        for file in [*(NPM_PACKAGE / name for name in RUNTIME_FILES), *wheels]:
            shutil.copyfile(file, stage / file.name)
        options = [
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
            f"--python-version={info['python']}",
            f"--platform=pyemscripten_{info['abi_version']}_{info['arch']}",
            f"--requirement={requirements}",
            f"--dest={stage}",
        ]
        subprocess.run([sys.executable, "-m", "pip", "download", *options], check=True)
        entries = [lock_entry(wheel, info["python"]) for wheel in sorted(stage.glob("*.whl"))]
        lock = {"info": info, "packages": {entry["name"]: entry for entry in entries}}
        (stage / LOCK_FILE).write_text(json.dumps(lock, indent=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path)
    parser.add_argument("requirements", type=Path)
    parser.add_argument("wheels", type=Path, nargs="*", help="wheels that PyPI lacks")
    gather_pyodide(**vars(parser.parse_args()))

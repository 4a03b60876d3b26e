"""Each form of the package installs, and reads a model, far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest

import onnxfs
from tools.outputs import BUILD, ROOT
from tools.sample_model import save_sample_model, weights

pytestmark = pytest.mark.native

UV = Path(sysconfig.get_path("scripts"), "uv")
READ = "import onnxfs; print(onnxfs.__file__); print(*onnxfs.load_weights('sample.onnx'))"


def run(*command, cwd):
    # A Git hook's variables would point git back at the checkout.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "PYTHONPATH"))}
    return subprocess.check_output(command, cwd=cwd, env=env, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the sample model, a repository of the package's files, and what it builds."""
    folder = tmp_path_factory.mktemp("package")
    save_sample_model(folder)
    source = folder / "source"
    shutil.copytree(ROOT / "pkg", source / "pkg")
    for name in (".gitignore", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, source)
    git = "git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for command in (["init", "-q"], ["add", "."], ["commit", "-qnm", "Package"]):
        run(*git, *command, cwd=source)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, cwd=source)
    return folder


@pytest.fixture(scope="module")
def wheel(folder):
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_installs_and_reads(folder, wheel, tmp_path, form):
    requirement = {
        "wheel": wheel,
        "sdist": next(folder.glob("*.tar.gz")),
        "git": f"git+{(folder / 'source').as_uri()}",
    }[form]
    venv.create(tmp_path, symlinks=True)
    pins = ROOT / "requirements" / "dev.txt"
    run(UV, "pip", "install", "-q", "--python", tmp_path, "-c", pins, requirement, cwd=folder)
    module, names = run(tmp_path / "bin/python", "-c", READ, cwd=folder).splitlines()
    assert Path(module).is_relative_to(tmp_path)
    assert names.split() == list(weights())
    assert "No problems" in run(tmp_path / "bin/onnxfs", "verify", "sample.onnx", cwd=folder)


def test_wheel_holds_every_file_and_its_metadata(folder, wheel):
    package = folder / "source" / "pkg"
    sources = {
        file.relative_to(package).as_posix()
        for file in package.rglob("*.*")
        if "__pycache__" not in file.parts
    }
    info = f"onnxfs-{onnxfs.__version__}.dist-info"
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if not name.startswith(info)} == sources
        assert b"MIT License" in archive.read(f"{info}/licenses/LICENSE")
        metadata = message_from_bytes(archive.read(f"{info}/METADATA"))
    assert {"onnxfs/py.typed", "onnxfs/_io/browser/high_addresses.js"} <= sources
    assert wheel.name.endswith("-py3-none-any.whl")
    assert metadata["License-Expression"] == "MIT"
    assert metadata.get_all("Provides-Extra") == ["fsspec", "ir", "onnx", "runtime"]
    assert metadata.get_payload().startswith("# onnxfs")


def test_micropip_needs_only_numpy(folder, wheel, serve):
    subprocess.run(["make", "-s", "build/site/pyodide/pyodide-lock.json"], cwd=ROOT, check=True)
    pyodide = BUILD / "site" / "pyodide" / "pyodide.mjs"
    site = serve(folder)
    script = Path(__file__).with_name("micropip-install.js")
    printed = run(
        "node", script, pyodide, site.url(wheel.name), site.url("sample.onnx"), cwd=folder
    )
    assert json.loads(printed.splitlines()[-1]) == {
        "installed": ["micropip", "numpy", "onnxfs"],
        "weights": list(weights()),
    }

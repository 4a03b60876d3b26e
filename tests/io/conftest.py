import shutil
from pathlib import Path
from tempfile import mkdtemp

import pytest

from tests.io.samples import write_samples
from tests.support.runtime import IN_PYODIDE


@pytest.fixture(params=["nodefs", "memfs"] if IN_PYODIDE else ["disk"])
def folder(request, tmp_path):
    """An empty folder on each file system that this runtime has."""
    if request.param != "memfs":
        yield tmp_path
        return
    path = Path(mkdtemp(dir="/home"))
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    root = tmp_path_factory.mktemp("samples")
    write_samples(root)
    return root

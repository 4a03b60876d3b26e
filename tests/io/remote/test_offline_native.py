"""The second visit, for fsspec's stores and for tensors that are not initializers."""

import numpy as np
import onnx
import pytest
from fsspec.implementations.local import LocalFileSystem

import onnxfs
from onnxfs._base.driver import run
from onnxfs._base.meter import Meter
from onnxfs._io.opener import Opener
from onnxfs._io.options import Options
from onnxfs._open.coverage import find_missing
from onnxfs._open.load import Request, open_model
from tests.io.remote.hosts import load
from tests.io.remote.models import write


def test_a_store_that_is_down_and_one_that_refuses(tmp_path, cache, external, monkeypatch):
    url = f"local://{tmp_path}/model.onnx"
    load(url, external, cache=cache)

    def info(*_):
        raise failure

    monkeypatch.setattr(LocalFileSystem, "info", info)
    failure = ConnectionRefusedError
    load(url, external, cache=cache)
    failure = PermissionError
    with pytest.raises(onnxfs.TransportError):
        onnxfs.open(url, cache=cache)


@pytest.mark.filterwarnings("ignore:.*Constant nodes")
@pytest.mark.parametrize(("every_tensor", "version"), [(False, 1), (True, 0)])
def test_constants_count_only_where_they_are_needed(serve, tmp_path, cache, every_tensor, version):
    site = serve(tmp_path)
    url, sizes = site.url("model.onnx"), []
    for number, visit in enumerate([onnxfs.prefetch, onnxfs.load_weights]):
        value = onnx.numpy_helper.from_array(np.zeros(2_000_000 + number, "f4"))
        node = onnx.helper.make_node("Constant", [], ["c"], value=value)
        data = onnx.helper.make_model(
            onnx.helper.make_graph([node], "g", [], [])
        ).SerializeToString()
        write(tmp_path / "model.onnx", data)
        sizes.append(len(data))
        visit(url, cache=cache)
    site.configure(cut={"times": None})
    opener = Opener(
        Meter(), Options(cache=cache, find_missing=find_missing, every_tensor=every_tensor)
    )
    _, files = run(open_model(Request(url, None, None, opener)), "open_async")
    files.close()
    assert files.model.size == sizes[version]

import traceback

import dask.array as da
import numpy as np
import pytest
from distributed import Client

import onnxfs
from onnxfs._io.remote.pickling import pickle_secrets
from tests.io.remote.models import publish, weights


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


def test_workers_read_their_own_chunks(cluster, serve, tmp_path, external):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        table = da.from_array(model.initializers["table"], chunks=(500, 256))
        assert table.dtype == np.float32
        assert np.array_equal(table.max(axis=1).compute(), external["table"].max(axis=1))
        assert model.stats.bytes < 2000
        assert site.bytes_sent < external["table"].nbytes + 2000
        tensors = [model.initializers[name] for name in ("first", "second")]
        arrays = cluster.gather(cluster.map(np.asarray, tensors))
        assert [array.sum() for array in arrays] == [external[t.name].sum() for t in tensors]
        publish(tmp_path, weights(1), "model.data")
        with pytest.raises(onnxfs.SourceChangedError):
            table.min().compute()


def test_a_token_goes_to_workers_only_on_request(cluster, serve, tmp_path, external):
    url = serve(tmp_path, token="secret").url("model.onnx")
    with onnxfs.open(url, headers={"Authorization": "Bearer secret"}) as model:
        tensor, expected = model.initializers["table"], external["table"]
        table = da.from_array(tensor, chunks=(500, 256))
        assert np.array_equal(table.compute(scheduler="threads"), expected)
        with pytest.raises(TypeError) as caught:
            table.compute()
        assert "pickle_secrets" in "".join(traceback.format_exception(caught.value))
        with pickle_secrets():
            assert np.array_equal(table.compute(), expected)
            assert np.array_equal(cluster.submit(np.asarray, tensor).result(), expected)


def test_two_versions_of_a_tensor_are_two_arrays(cluster, serve, tmp_path):
    url = serve(tmp_path).url("model.onnx")
    held = []
    for version in range(2):
        expected = publish(tmp_path, weights(version), "model.data")
        with onnxfs.open(url) as model:
            held.append(da.from_array(model.initializers["last"]).persist())
            assert np.array_equal(held[-1].compute(), expected["last"])

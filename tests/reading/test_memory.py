"""Arrays that were read together share a mapping, yet each lives and dies on its own."""

import gc
import sys

import numpy as np
import pytest

import onnxfs
from tests.support.encoding import FLOAT, model_of, raw, tensor
from tests.support.resources import resident_bytes

MIB = 1 << 20
# No size is a whole number of pages, so neighbours would share one if they were packed.
COUNTS = {f"w{n}": 5001 if n % 2 else 500_001 for n in range(48)}


def values(name):
    return np.full(COUNTS[name], 1 + int(name[1:]), np.float32)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "model.onnx"
    tensors = (tensor(n, FLOAT, [count], raw(values(n).tobytes())) for n, count in COUNTS.items())
    path.write_bytes(model_of(*tensors))
    return path


@pytest.fixture(params=["read", "load", "load from a URL"])
def read_all(request, large, serve):
    def read():
        with onnxfs.open(large) as model:
            return model.read()

    if request.param == "read":
        return read
    source = large if request.param == "load" else serve(large.parent).url(large.name)
    return lambda: onnxfs.load_weights(source)


def test_a_view_keeps_its_values_when_every_array_is_dropped(read_all):
    arrays = read_all()
    views = {
        "w2": arrays["w2"][::-1],
        "w5": arrays["w5"].reshape(3, -1).T,
        "w8": memoryview(arrays["w8"]),
        "w47": np.frombuffer(arrays["w47"], np.float32),
    }
    del arrays
    gc.collect()
    for array in read_all().values():
        array[:] = -1
    for name, view in views.items():
        assert np.array_equal(np.ravel(view), values(name)), name


@pytest.mark.native
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_one_small_array_does_not_keep_the_model_resident(read_all, large):
    arrays = read_all()
    kept = arrays["w23"]
    gc.collect()
    with_all = resident_bytes()
    del arrays
    assert with_all - resident_bytes() > large.stat().st_size - 2 * MIB
    assert np.array_equal(kept, values("w23"))

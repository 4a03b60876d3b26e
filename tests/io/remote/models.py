"""Small models to publish, written by hand so that a bare Pyodide can make them too.

As a script, publishes each layout into the folder that it is given.
"""

import os
import sys
from itertools import count
from pathlib import Path

import numpy as np

from tests.support.encoding import FLOAT, external, model_of, raw, tensor

_dates = count(1_700_000_000, 60)


def weights(version=0):
    """About 3 MB. Versions agree in every size and differ in nearly every value."""
    shapes = {"table": (1500, 256), "bias": (7,), "none": (0,), "first": (200_000,)}
    return random_weights(shapes | {"second": (400, 400), "last": (300,)}, version)


def scattered_weights():
    """Eight groups of three, whose names begin with the group's digit."""
    parts = {"head": (150_000,), "gap": (300_000,), "tail": (10,)}
    return random_weights({f"{n}{part}": shape for n in range(8) for part, shape in parts.items()})


def random_weights(shapes, version=0):
    random = np.random.default_rng(version)
    return {name: random.integers(1000, size=shape).astype("f4") for name, shape in shapes.items()}


def write(path, data):
    """Replace a file at once, under a date of its own."""
    temporary = path.with_name("incoming")
    temporary.write_bytes(data)
    date = next(_dates)
    os.utime(temporary, (date, date))
    temporary.replace(path)


def publish(folder, arrays, location=None, *, keep_model=False):
    """Write `model.onnx`. `location` is a data file's name, in which `{}` is the tensor's."""
    files, tensors = {}, []
    for name, array in arrays.items():
        if location is None:
            storage = raw(array.tobytes())
        else:
            data = files.setdefault(location.format(name), bytearray())
            storage = external(location.format(name), offset=len(data), length=array.nbytes)
            data += array.tobytes()
        tensors.append(tensor(name, FLOAT, array.shape, storage))
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        if "/" not in name:
            write(folder / name, data)
    if not keep_model:
        write(folder / "model.onnx", model_of(*tensors))
    return arrays


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, array in expected.items():
        assert np.array_equal(found[name], array), name


if __name__ == "__main__":
    publish(Path(sys.argv[1], "single"), weights())
    publish(Path(sys.argv[1], "external"), weights(), "model.data")
    publish(Path(sys.argv[1], "scattered"), scattered_weights(), "{:.1}.data")

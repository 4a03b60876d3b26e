"""Small models to publish, written by hand so that a bare Pyodide can make them too."""

import os
from itertools import count

import numpy as np

_dates = count(1_700_000_000, 60)


def varint(number):
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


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
    files, graph = {}, field(2, "graph")
    for name, array in arrays.items():
        tensor = b"".join(field(1, size) for size in array.shape) + field(2, 1) + field(8, name)
        if location is None:
            tensor += field(9, array.tobytes())
        else:
            data = files.setdefault(location.format(name), bytearray())
            place = {"location": location.format(name), "offset": len(data), "length": array.nbytes}
            for key, value in place.items():
                tensor += field(13, field(1, key) + field(2, str(value)))
            tensor += field(14, 1)
            data += array.tobytes()
        graph += field(5, tensor)
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        if "/" not in name:
            write(folder / name, data)
    if not keep_model:
        write(folder / "model.onnx", field(1, 10) + field(7, graph) + field(8, field(2, 21)))
    return arrays


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, array in expected.items():
        assert np.array_equal(found[name], array), name

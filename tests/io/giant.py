"""A 5 GiB model in a sparse file. As a script, writes it into the folder that it is given."""

import sys

import numpy as np

import onnxfs
from tests.io.contract import raises
from tests.io.samples import stored, write
from tests.support.encoding import UINT8, model_of
from tests.support.resources import heap_size

COUNT, SIZE = 80, 64 << 20
PARTS = [f"part{number}" for number in range(COUNT)]


def write_giant(folder):
    """Each part is zeros, but for its first and last byte. `whole` is all of them, in rows."""
    parts = [stored(name, "w.bin", (SIZE,), n * SIZE, UINT8) for n, name in enumerate(PARTS)]
    whole = stored("whole", "w.bin", (COUNT * SIZE // 1024, 1024), 0, UINT8)
    path = write(folder, {"model.onnx": model_of(*parts, whole)})
    with path.with_name("w.bin").open("wb") as file:
        for number in range(COUNT):
            for offset in (number * SIZE, (number + 1) * SIZE - 1):
                file.seek(offset)
                file.write(bytes([number + 1]))
    return path


def assert_part(name, array):
    assert array.shape == (SIZE,)
    assert array[0] == array[-1] == PARTS.index(name) + 1, name
    assert not np.any(array[1:-1:4093]), name


def walk(folder):
    """Reads each part in turn, and returns how much Pyodide's heap grew."""
    before = heap_size()
    with onnxfs.open(f"{folder}/model.onnx") as opened:
        for name in PARTS:
            assert_part(name, opened.initializers[name].numpy())
    return heap_size() - before


def hold(folder, count):
    """Holds the last `count` parts at once, and returns the size of Pyodide's heap."""
    with onnxfs.open(f"{folder}/model.onnx") as opened:
        held = opened.read(PARTS[-count:])
        size = heap_size()
        with raises(onnxfs.LimitError, "memory"):
            opened.read(PARTS[:-count])
    for name, array in held.items():
        assert_part(name, array)
    return size


if __name__ == "__main__":
    write_giant(sys.argv[1])

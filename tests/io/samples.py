"""Small models, sound and unsound, written without onnx so that a bare browser can build them.

As a script, writes them all into the folder that it is given.
"""

import sys
from pathlib import Path

import numpy as np

from tests.support.encoding import FLOAT, external, model_of, raw, tensor

TABLE = np.arange(300 * 100, dtype=np.float32).reshape(300, 100)
BIAS = np.arange(7, dtype=np.float32) - 3
INLINE = np.arange(5000, dtype=np.float32) / 8
WEIGHTS = {"table": TABLE, "bias": BIAS, "inline": INLINE, "other": -BIAS}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%b\nsize 28\n" % (b"0" * 64)


def inline(name, array):
    return tensor(name, FLOAT, array.shape, raw(array.tobytes()))


def stored(name, location, shape=BIAS.shape, offset=0, data_type=FLOAT):
    return tensor(name, data_type, shape, external(location, offset=offset))


def one_tensor(location):
    """A model whose only tensor, `w`, is `BIAS` at the start of `location`."""
    return model_of(stored("w", location))


def write(folder, files):
    """Returns the path that `model.onnx` has."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return Path(folder, "model.onnx")


SOUND = {
    "model.onnx": model_of(
        stored("table", "w.bin", TABLE.shape, offset=3),
        stored("bias", "./w.bin", offset=3 + TABLE.nbytes),
        inline("inline", INLINE),
        stored("other", "é 100%.bin"),
    ),
    "w.bin": b"pad" + TABLE.tobytes() + BIAS.tobytes(),
    "é 100%.bin": (-BIAS).tobytes(),
}

SAMPLES = {
    "sound": SOUND,
    "escaping": {"model.onnx": one_tensor("../sound/w.bin")},
    "misnamed": {"model.onnx": one_tensor("model.onnx.data"), "model.onnx_data": BIAS.tobytes()},
    "short": {"model.onnx": one_tensor("w.bin"), "w.bin": BIAS.tobytes()[:-1]},
    "pointer": {"model.onnx": one_tensor("w.bin"), "w.bin": LFS_POINTER},
    "truncated": {"model.onnx": SOUND["model.onnx"][:9000]},
    "empty": {"model.onnx": b""},
    "page": {"model.onnx": b"<!DOCTYPE html><title>Sign in</title>"},
    "gguf": {"model.onnx": b"GGUF\3\0\0\0" + bytes(64)},
}


def write_samples(root):
    for name, files in SAMPLES.items():
        write(Path(root, name), files)


if __name__ == "__main__":
    write_samples(sys.argv[1])

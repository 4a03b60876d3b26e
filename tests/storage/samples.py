"""Small models, sound and unsound, written without onnx so that a bare browser can build them.

As a script, writes them all into the folder that it is given.
"""

import sys
from pathlib import Path

import numpy as np

FLOAT, UINT8 = 1, 2
TABLE = np.arange(300 * 100, dtype=np.float32).reshape(300, 100)
BIAS = np.arange(7, dtype=np.float32) - 3
INLINE = np.arange(5000, dtype=np.float32) / 8
WEIGHTS = {"table": TABLE, "bias": BIAS, "inline": INLINE, "other": -BIAS}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%b\nsize 28\n" % (b"0" * 64)


def varint(number):
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def described(name, shape, data_type):
    return b"".join(field(1, size) for size in shape) + field(2, data_type) + field(8, name)


def inline(name, array):
    return described(name, array.shape, FLOAT) + field(9, array.tobytes())


def external(name, location, shape=BIAS.shape, offset=0, data_type=FLOAT):
    entries = {"location": location, "offset": str(offset)}
    where = b"".join(field(13, field(1, key) + field(2, value)) for key, value in entries.items())
    return described(name, shape, data_type) + where + field(14, 1)


def model(*tensors):
    graph = field(2, "graph") + b"".join(field(5, tensor) for tensor in tensors)
    return field(1, 10) + field(7, graph) + field(8, field(2, 21))


def one_tensor(location):
    """A model whose only tensor, `w`, is `BIAS` at the start of `location`."""
    return model(external("w", location))


def write(folder, files):
    """Returns the path that `model.onnx` has."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return Path(folder, "model.onnx")


SOUND = {
    "model.onnx": model(
        external("table", "w.bin", TABLE.shape, offset=3),
        external("bias", "./w.bin", offset=3 + TABLE.nbytes),
        inline("inline", INLINE),
        external("other", "é 100%.bin"),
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

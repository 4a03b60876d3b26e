"""An error says what the file really is, and what to do."""

import gzip
import pickle
import tarfile

import pytest

import onnxfs
from tests.support.encoding import UINT8, external, field, floats, model, model_of, tensor

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
PAGE = b"\n<!DOCTYPE html><html><body>Sign in</body></html>"
WHOLE = model_of(floats("w", *range(2000)))
IMPOSTORS = {
    "Git LFS pointer": POINTER,
    "HTML page": PAGE,
    "empty": b"",
    "truncated": WHOLE[:5000],
    "safetensors": (16).to_bytes(8, "little") + b'{"w":{"a":[0]}} ' + bytes(40),
    "GGUF": b"GGUF\3\0\0\0" + bytes(40),
    r"\.ort format": b"\x14\0\0\0ORTM" + bytes(40),
    "zip": b"PK\3\4" + bytes(40),
    "gzip": gzip.compress(WHOLE),
    "pickle": pickle.dumps({"w": [1]}),
    "JSON": b'{"error": "no"}',
    "error message": b"Entry not found",
    "tar archive": tarfile.TarInfo("model/model.onnx").tobuf() + bytes(1024),
    "compressed": b"\xfd7zXZ\0" + bytes(40),
    "TensorFlow graph": field(1, field(1, "input"), field(2, "Placeholder"))
    + field(4, b"\x08\x1b"),
    "SavedModel": b"\x08\x01" + field(2, field(1, field(4, "serve")), field(2, bytes(200))),
    "no graph": b"\x08\x0a",
}


@pytest.mark.filterwarnings("ignore:The host")
@pytest.mark.parametrize("cause", IMPOSTORS)
def test_a_file_that_is_no_model(cause, tmp_path, serve):
    path = tmp_path / "m.onnx"
    path.write_bytes(IMPOSTORS[cause])
    for source in (path, IMPOSTORS[cause], serve(tmp_path).url(path.name)):
        for attempt in (onnxfs.open, onnxfs.load_weights):
            with pytest.raises(onnxfs.FormatError, match=f"ONNX model: .*{cause}"):
                attempt(source)


def test_every_cut_within_the_graph_is_called_truncation():
    for size in [*range(3, 40), len(WHOLE) - 5]:
        with pytest.raises(onnxfs.FormatError, match="it is truncated"):
            onnxfs.open(WHOLE[:size])


@pytest.mark.parametrize("size", [4, 4000], ids=["fits", "does not fit"])
@pytest.mark.parametrize("cause", ["Git LFS pointer", "HTML page"])
def test_a_data_file_that_is_a_placeholder(cause, size):
    data = model_of(tensor("t", UINT8, [size], external("w")))
    with pytest.raises(onnxfs.FormatError, match=cause):
        onnxfs.load_weights(data, files={"w": IMPOSTORS[cause]})


def test_a_directory_lists_its_models(tmp_path):
    (tmp_path / "encoder.onnx").write_bytes(WHOLE)
    with pytest.raises(onnxfs.Error, match=r"directory.*encoder\.onnx"):
        onnxfs.open(tmp_path)


def test_a_missing_data_file_suggests_its_near_match(tmp_path):
    (tmp_path / "m.onnx").write_bytes(model_of(tensor("t", UINT8, [1], external("m.onnx.data"))))
    (tmp_path / "m.onnx_data").write_bytes(b"1")
    with pytest.raises(onnxfs.MissingDataError, match=r"m\.onnx_data.*files="):
        onnxfs.load_weights(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("number", "attribute"), [(11, "inputs"), (1, "tensors"), (1, "operators")]
)
def test_damage_that_is_found_late_names_the_file(number, attribute, tmp_path):
    (tmp_path / "m.onnx").write_bytes(model(field(number, b"\0")))
    with (
        onnxfs.open(tmp_path / "m.onnx") as opened,
        pytest.raises(onnxfs.FormatError, match=r"m\.onnx' is not a valid ONNX model"),
    ):
        getattr(opened, attribute)

"""What the saved files hold."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxfs
from tests.save.models import constant, listing, matrix, model_of, plain, references, version
from tools.sample_model import sample_model

ONES = np.ones((20, 20), np.float32)


def test_a_proto_round_trips_and_is_left_unchanged(call, path):
    proto = sample_model()
    proto.graph.initializer[0].doc_string = "long " * 1000
    proto.graph.initializer[0].MergeFromString(b"\xf8\x07\x05")  # An unknown field.
    before = proto.SerializeToString()
    assert call(onnxfs.save, proto, path) == [str(path), f"{path}.data"]
    assert proto.SerializeToString() == before
    assert plain(onnx.load(path)) == plain(proto)
    assert listing(path.parent) == ["model.onnx", "model.onnx.data"]
    onnx.checker.check_model(path, full_check=True)


def test_the_threshold_is_inclusive(path):
    onnxfs.save(model_of({str(n): np.ones(n, np.uint8) for n in (0, 1023, 1024)}), path)
    assert list(references(path)) == ["1024"]


def test_no_data_file_is_written_for_nothing(path):
    assert onnxfs.save(model_of({"w": np.ones(3)}), path) == [str(path)]


@pytest.mark.parametrize("alignment", [4096, 65536])
def test_offsets_are_aligned_and_padded_with_zeros(path, alignment):
    types = ["int8", "complex128", "uint8", "float16", "bool", "float64", "int8", "float32"]
    arrays = {f"w{index}": np.ones(3 + 2 * index, type_) for index, type_ in enumerate(types)}
    arrays |= {"at": np.ones(500, np.uint8), "over": np.ones(501, np.uint8)}
    onnxfs.save(model_of(arrays), path, size_threshold=0, alignment=alignment, align_threshold=500)
    offsets = {name: int(entry["offset"]) for name, entry in references(path).items()}
    assert offsets["at"] < 500
    assert offsets["over"] == alignment
    expected = bytearray(alignment + 501)
    for name, array in arrays.items():
        assert offsets[name] % array.itemsize == 0
        expected[offsets[name] : offsets[name] + array.nbytes] = array.tobytes()
    assert Path(f"{path}.data").read_bytes() == expected


def test_shards_keep_to_their_size_where_tensors_allow(path):
    sizes = [9000, 3000, 3000, 2000, 3000]
    proto = model_of({f"w{i}": np.full(size, i, np.uint8) for i, size in enumerate(sizes)})
    _, *shards = map(Path, onnxfs.save(proto, path, max_shard_size=6000))
    assert [shard.stat().st_size for shard in shards] == [9000, 6000, 5000]
    assert shards[0].name == "model-00001-of-00003.onnx.data"
    assert plain(onnx.load(path)) == plain(proto)


def test_equal_models_give_equal_bytes_from_any_source(path):
    def saved(model, **options):
        return [Path(file).read_bytes() for file in onnxfs.save(model, path, **options)]

    first = saved(sample_model())
    assert saved(path) == first
    assert saved(sample_model().SerializeToString()) == first
    assert saved(path, embed=True) == [sample_model().SerializeToString()]
    assert listing(path.parent) == ["model.onnx"]


def test_typed_fields_subgraphs_and_constants_go_external(path):
    branch = helper.make_graph([], "b", [], [matrix("in")], [numpy_helper.from_array(ONES, "in")])
    nodes = [
        constant("c", ONES),
        helper.make_node("If", ["flag"], ["y"], then_branch=branch, else_branch=branch),
    ]
    proto = model_of({"flag": np.array(True)}, nodes)
    proto.graph.initializer.extend(
        helper.make_tensor(str(code), code, [30, 30], np.arange(900) % 100)
        for code in (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT64)
    )
    onnxfs.save(proto, path)
    with onnxfs.open(path) as saved:
        assert [key for key, tensor in saved.tensors.items() if not tensor.location] == ["flag"]
    assert plain(onnx.load(path)) == plain(proto)


def test_checksum_and_basepath_are_dropped_and_ties_are_kept(tmp_path, path):
    (tmp_path / "w.bin").write_bytes(ONES.tobytes())
    proto = model_of({"a": ONES, "b": ONES, "inline": ONES[:1]})
    for tensor in proto.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, "w.bin", checksum="0", basepath="/x")
    for tensor in proto.graph.initializer[:2]:
        tensor.ClearField("raw_data")
    proto.graph.initializer[2].data_location = TensorProto.DEFAULT
    with onnxfs.open(proto, base=tmp_path) as model:
        onnxfs.save(model, path)
    shared = {"location": "model.onnx.data", "offset": "0", "length": "1600"}
    assert references(path) == {"a": shared, "b": shared}


@pytest.mark.parametrize("embed", [False, True])
def test_replace_swaps_any_tensor(path, embed):
    def build(step):
        arrays = {
            "strided": (np.arange(1200, dtype=np.float32) * step).reshape(30, 40).T,
            "packed": np.full(3001, step, ml_dtypes.int4),
            "words": np.array(["a" * step, "é"], object),
            "scalar": np.array(step),
            "empty": np.zeros((0, 2)),
        }
        proto = model_of(arrays, [constant("c", ONES * step)])
        return proto, arrays | {"node[0].value": (ONES * step).astype(">f4")}

    expected, arrays = build(2)
    onnxfs.save(build(1)[0], path, replace=arrays, embed=embed)
    assert plain(onnx.load(path)) == plain(expected)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"replace": {"w0": np.zeros(1000)}}, onnxfs.FormatError, "replacement is float64"),
        ({"replace": {"w0": np.zeros(9, np.float32)}}, onnxfs.FormatError, r"shape \(9,\)"),
        ({"replace": {"w00": ONES}}, KeyError, "Did you mean 'w0'"),
        ({"alignment": 0}, ValueError, "alignment"),
        ({"max_shard_size": "2GB"}, ValueError, "max_shard_size"),
        ({"max_shard_size": 5, "embed": True}, ValueError, "one file"),
        ({"directory": "out"}, TypeError, "FileSystemDirectoryHandle"),
    ],
)
def test_bad_options_are_refused_before_writing(path, options, error, words):
    with pytest.raises(error, match=words):
        onnxfs.save(version(1), path, **options)
    assert listing(path.parent) == []


def test_a_proto_without_its_data_is_told_how_to_find_it(mnist_external, path):
    with pytest.raises(onnxfs.MissingDataError, match=r"onnxfs\.open\(proto, base="):
        onnxfs.save(onnx.load(mnist_external, load_external_data=False), path)


def test_a_damaged_tensor_is_refused_unless_it_is_replaced(path):
    proto = version(1)
    proto.graph.initializer[0].raw_data = b"short"
    with pytest.raises(onnxfs.FormatError, match="'w0'"):
        onnxfs.save(proto, path)
    onnxfs.save(proto, path, replace={"w0": np.ones(1000, np.float32)})
    assert plain(onnx.load(path)) == plain(version(1))

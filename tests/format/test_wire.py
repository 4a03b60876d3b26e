"""The wire format's liberties, and its faults, are taken as onnx takes them."""

import onnx
import pytest

import onnxfs
from tests.format.oracle import assert_agrees, assert_same_array, parse
from tests.format.quirks import quirky_model
from tests.support.encoding import field, floats, model, model_of, nested, number, tag


@pytest.mark.parametrize("length", [b"\x08", b"\x88\x00", b"\x88\x80\x00", b"\x88\x80\x80\x00"])
def test_a_constant_is_found_however_its_lengths_are_padded(length):
    value = field(5, field(1, "value"), field(5, floats("", 7)))
    constant = field(1, field(2, "c"), tag(4, 2), length, "Constant", value)
    decoy = field(1, field(1, "Constant"), field(2, "d"), field(4, "Relu"))
    assert onnxfs.load_weights(model(decoy, constant), constants=True) == {"c": 7}


@pytest.mark.parametrize(
    "damage", [b"\x0a\x09x", b"\x0b", b"\x07", field(5, b"\x0a\x09x"), field(5, b"\x18\x80")]
)
def test_verify_finds_damage_in_a_node_that_holds_no_tensor(damage):
    sound = field(1, field(4, "Relu"))
    (problem,) = onnxfs.open(model(sound, field(1, field(4, "Relu"), damage), sound)).verify()
    assert "damaged" in str(problem)


@pytest.mark.parametrize("seed", range(60))
def test_quirky_models_agree_with_onnx(seed):
    data = quirky_model(seed)
    assert parse(data)
    assert onnxfs.open(data).verify() == []
    assert_agrees(data)


def test_quirky_models_stream_from_a_url(tmp_path, serve):
    site = serve(tmp_path)
    for seed in range(25):
        (tmp_path / f"{seed}.onnx").write_bytes(data := quirky_model(seed))
        expected = {tensor.name: tensor for tensor in parse(data).graph.initializer}
        weights = onnxfs.load_weights(site.url(f"{seed}.onnx"))
        assert list(weights) == list(expected)
        for name, array in weights.items():
            assert_same_array(array, onnx.numpy_helper.to_array(expected[name]))


DAMAGE = {
    "stray group end": tag(50, 4),
    "mismatched group": tag(50, 3) + tag(51, 4),
    "open group": tag(50, 3),
    "wire type 6": tag(50, 6),
    "field 0": number(0, 1),
    "trailing zero": b"\0",
    "eleven-byte number": tag(50, 0) + b"\x80" * 10 + b"\0",
    "six-byte length": tag(50, 2) + b"\x80" * 5 + b"\0",
    "overrun": tag(50, 2) + b"\x7f",
}
PLACES = {
    "model": lambda damage: model() + damage,
    "graph": model,
    "short tensor": lambda damage: model_of(floats("w", 1) + damage),
    "long tensor": lambda damage: model_of(floats("w", *range(300)) + damage),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused(damage, place):
    data = PLACES[place](DAMAGE[damage])
    assert parse(data) is None
    with pytest.raises(onnxfs.FormatError, match="not a valid ONNX model"):
        onnxfs.open(data)


@pytest.mark.parametrize("count", [1, 300], ids=["short", "long"])
def test_subgraphs_nest_as_deep_as_in_onnx(count):
    weight = field(5, floats("w", *range(count)))
    deepest, too_deep = (model(nested(levels, weight)) for levels in (32, 33))
    assert parse(deepest)
    assert [tensor.size for tensor in onnxfs.open(deepest).tensors.values()] == [count]
    assert parse(too_deep) is None
    with pytest.raises(onnxfs.LimitError, match="nest more than 100 deep"):
        list(onnxfs.open(too_deep).tensors)

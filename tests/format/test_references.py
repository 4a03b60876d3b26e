"""What a tensor may say about its storage, and types that need more than numpy."""

import sys
from base64 import b64encode
from hashlib import sha1

import pytest

import onnxfs
from onnxfs._base import dtypes
from tests.support.encoding import (
    BFLOAT16,
    FLOAT,
    INT4,
    STRING,
    UINT8,
    constant,
    external,
    field,
    floats,
    model,
    model_of,
    nested,
    node,
    number,
    raw,
    tensor,
)

DATA = bytes(range(16))


def opened(*storage, code=UINT8):
    return onnxfs.open(model_of(tensor("t", code, [4], *storage)), files={"w": DATA})


@pytest.mark.parametrize(
    ("storage", "expected"),
    [
        (external("w"), DATA[:4]),
        (external("w", offset="004", length=0), DATA[4:8]),
        (external("w", offset=12, length=4, basepath="elsewhere", novel=""), DATA[12:]),
        (external("w", offset=1) + field(13, field(1, "offset"), field(2, "2")), DATA[2:6]),
        (raw(b"lost") + external("w"), DATA[:4]),
        (raw(b"kept") + external("w") + number(14, 0), b"kept"),
        (external("w") + number(14, 7), DATA[:4]),
    ],
)
def test_accepted_references(storage, expected):
    assert opened(storage).initializers["t"].tobytes() == expected


@pytest.mark.parametrize(
    ("storage", "error", "cause"),
    [
        *(
            (external("w", **{key: value}), onnxfs.FormatError, "not a decimal")
            for key in ("offset", "length")
            for value in ("", "-4", "+4", " 4", "0x4", "1_2", "٤", "9" * 5000)
        ),
        (external("w", length=3), onnxfs.FormatError, "holds 3 bytes"),
        (external("w", length=5), onnxfs.FormatError, "holds 5 bytes"),
        (external("w", offset=13), onnxfs.FormatError, "has only 16"),
        (external("w") * 2, onnxfs.FormatError, "more than one location"),
        (external("*/_ORT_MEM_ADDR_/*"), onnxfs.ContainmentError, "memory address"),
        (number(14, 1), onnxfs.ContainmentError, "does not name a file"),
        (raw(b"") + field(5, b"1234"), onnxfs.FormatError, "holds 0 bytes"),
        (field(5, b"123"), onnxfs.FormatError, "number of values"),
        (field(5, b"12345"), onnxfs.FormatError, "number of values"),
        (b"", onnxfs.FormatError, "too few values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_tensor_is_listed_but_not_read(storage, error, cause):
    model = opened(storage)
    assert model.initializers["t"].shape == (4,)
    with pytest.raises(error, match=f"Tensor 't'.*{cause}"):
        model.read()
    assert [type(problem) for problem in model.verify()] == [error]


def test_strings_cannot_be_external():
    with pytest.raises(onnxfs.FormatError, match="strings cannot"):
        opened(external("w"), code=STRING).read()


def test_prepacked_blobs_are_listed_checked_and_read():
    model = opened(external("w", prepacked_0="K|4;2;0|junk|8;8;0", prepacked_1="L|15;2;0"))
    blobs = model.initializers["t"].prepacked
    assert [blob.tobytes() for blob in blobs["K"]] == [DATA[4:6], DATA[8:]]
    with pytest.raises(onnxfs.FormatError, match="has only 16"):
        blobs["L"][0].tobytes()
    assert len(model.verify()) == 1


def test_verify_reports_every_problem_at_once(call):
    storages = {
        "hex": external("w", checksum=sha1(DATA).hexdigest().upper()),
        "base64": external("w", checksum=b64encode(sha1(DATA).digest()).decode()),
        "checksum": external("w", checksum="00"),
        "outside": external("../w"),
        "missing": external("gone"),
        "range": external("w", offset=99),
        "size": raw(b"1"),
    }
    data = model_of(*(tensor(name, UINT8, [4], storage) for name, storage in storages.items()))
    problems = call(onnxfs.open(data, files={"w": DATA}).verify)
    assert [str(problem).split("'")[1] for problem in problems] == list(storages)[2:]


def test_tensors_and_files_are_found_wherever_they_sit():
    def outside(name):
        return tensor(name, UINT8, [4], external(name))

    sparse = field(15, field(1, outside("c")), field(2, outside("d")))
    data = model(constant(outside("a")), nested(1, field(5, outside("b"))), sparse)
    data += field(25, field(11, field(1, "default"), field(5, outside("e"))))
    data += field(20, field(2, field(5, outside("f"))))
    opened = onnxfs.open(data, files=dict.fromkeys("abcdef", DATA))
    assert opened.files == list("abcdef")
    assert list(opened.read(opened.tensors)) == [
        "node[0].value",
        "node[1].then_branch.initializer[0]",
        "sparse_initializer[0].values",
        "sparse_initializer[0].indices",
        "functions[0].default",
        "training_info[0].algorithm.initializer[0]",
    ]


def test_no_name_can_hide_a_tensor():
    def build(*names):
        return model(node("Op", *(field(1, name) + field(5, floats("", 1)) for name in names)))

    disguise = list(onnxfs.open(build("x@00", "x", "x")).tensors)[-1].removeprefix("node[0].")
    assert len(disguise) == len("x@00")
    assert len(onnxfs.open(build(disguise, "x", "x")).tensors) == 3


def test_a_newer_type_is_listed_and_copied():
    newer = opened(raw(b"abc"), code=99).initializers["t"]
    assert (newer.dtype, newer.nbytes, newer.tobytes()) == ("unknown(99)", 3, b"abc")
    with pytest.raises(onnxfs.UnsupportedError, match=r"Tensor 't'.*tobytes"):
        newer.numpy()


@pytest.mark.parametrize(
    ("code", "storage", "name", "expected"),
    [(BFLOAT16, raw(DATA[:8]), "bfloat16", DATA[:8]), (INT4, field(5, b"ab"), "int4", b"ab")],
)
def test_without_ml_dtypes(code, storage, name, expected, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    dtypes.to_numpy.cache_clear()
    model = opened(storage, code=code)
    assert (model.initializers["t"].dtype, model.initializers["t"].tobytes()) == (name, expected)
    assert model.verify() == []
    with pytest.raises(onnxfs.UnsupportedError, match="pip install ml_dtypes"):
        model.read()


def test_an_empty_tensor_still_needs_its_file():
    with pytest.raises(onnxfs.MissingDataError):
        onnxfs.load_weights(model_of(tensor("t", FLOAT, [0], external("w"))))

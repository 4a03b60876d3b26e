"""Feeds and outputs, in either runtime."""

import asyncio
import re

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import onnxfs
from tests.runtime import models
from tests.runtime.models import A, B, X, identity, model_of, node
from tests.support.protos import make_model, value
from tests.support.runtime import run_async

NUMERIC = ["bool", "float16", "float32", "float64"]
NUMERIC += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def session_of(proto):
    with onnxfs.open(proto) as model:
        return model.session()


@pytest.fixture(scope="module")
def session():
    with session_of(models.plain().model) as session:
        yield session


@pytest.mark.parametrize("dtype", NUMERIC)
def test_each_type_in_any_layout(dtype):
    grid = np.arange(-12, 12).reshape(4, 6).astype(dtype)
    if grid.dtype.kind in "iu":
        grid[0, 0] = np.iinfo(dtype).max
    swapped = grid.astype(grid.dtype.newbyteorder())
    with session_of(identity(helper.np_dtype_to_tensor_dtype(grid.dtype))) as session:
        for array in (grid, grid.T, grid[::-1, ::2], grid[0, 0], grid[:0], swapped):
            (output,) = session.run(None, {"x": array})
            np.testing.assert_array_equal(output, array.astype(dtype), strict=True)
            assert output.flags.writeable
            assert not np.shares_memory(output, array)


@pytest.mark.parametrize("kind", [object, str])
def test_strings(kind):
    words = np.array([["", "naïve"], ["日本語", "🙂"]], kind).T
    (output,) = session_of(identity(TensorProto.STRING)).run(None, {"x": words})
    assert (output.dtype, output.tolist()) == (object, words.tolist())


def test_four_bit_inputs_and_outputs():
    nodes = [
        node("DequantizeLinear", ["x", "one"], ["wide"]),
        node("Neg", ["wide"], ["y"]),
        node("QuantizeLinear", ["y", "one"], ["narrow"], output_dtype=TensorProto.INT4),
    ]
    inputs, outputs = (
        [value("x", TensorProto.INT4)],
        [value("y"), value("narrow", TensorProto.INT4)],
    )
    one = models.tensor(np.float32(1), "one")
    session = session_of(model_of(nodes, [one], inputs=inputs, outputs=outputs))
    feeds = {"x": np.array([-7, 0, 5], ml_dtypes.int4)}
    assert session.run(["y"], feeds)[0].tolist() == [7, 0, -5]
    assert [output.tolist() for output in session.run(None, feeds)] == [[7, 0, -5]] * 2


@pytest.mark.parametrize("name", ["int2", "uint2", "bfloat16", "float8_e4m3fn", "float8_e8m0fnu"])
def test_types_that_numpy_lacks(name):
    array = np.array(
        [1, 1, 1, 1, 1] if "e8m0" in name else [1, 0, 0, 1, 1], getattr(ml_dtypes, name)
    )
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    nodes = [node("Cast", ["x"], ["y"], to=1), node("Cast", ["y"], ["z"], to=code)]
    proto = model_of(nodes, inputs=[value("x", code)], outputs=[value("y"), value("z", code)])
    proto.opset_import[0].version = 25
    y, z = session_of(proto).run(None, {"x": array})
    assert (y.tolist(), z.tolist(), z.dtype) == (array.tolist(), array.tolist(), array.dtype)


def test_signature(session):
    assert [tuple(arg) for arg in session.get_inputs()] == [("x", "tensor(float)", ["rows", 32])]
    assert [(arg.name, arg.type) for arg in session.get_outputs()] == [("y", "tensor(float)")]


def test_outputs_come_in_the_order_asked_for(call):
    nodes = [node("Neg", ["x"], ["1"]), node("Abs", ["x"], ["0"])]
    session = session_of(model_of(nodes, outputs=[value("1"), value("0")]))
    np.testing.assert_array_equal(call(session.run, None, {"x": X}), [-X, abs(X)])
    np.testing.assert_array_equal(call(session.run, ["0", "1"], {"x": X}), [abs(X), -X])
    np.testing.assert_array_equal(call(session.run, ["0"], {"x": X}), [abs(X)])


def test_lists_take_the_input_s_type():
    session = session_of(identity(TensorProto.INT64))
    assert session.run(None, {"x": [[1, 2**62]]})[0].tolist() == [[1, 2**62]]
    for misfit in ([0.5], [[1], [2, 3]], ["1"], [2**70]):
        with pytest.raises(onnxfs.Error, match="Input 'x' takes int64"):
            session.run(None, {"x": misfit})


def test_lists_must_fit_an_integer_that_numpy_lacks():
    session = session_of(
        model_of([node("Cast", ["x"], ["y"], to=1)], inputs=[value("x", TensorProto.INT4)])
    )
    assert session.run(None, {"x": [-8, 7]})[0].tolist() == [-8, 7]
    for misfit in ([1.5], [8], [-9]):
        with pytest.raises(onnxfs.FeedError, match="Input 'x' takes int4"):
            session.run(None, {"x": misfit})


@pytest.mark.parametrize("feeds", [X, [X], None], ids=["array", "list", "none"])
def test_feeds_must_have_names(session, feeds):
    with pytest.raises(TypeError, match=r"dict of values by input name\. The model takes 'x'"):
        session.run(None, feeds)


@pytest.mark.parametrize(
    ("names", "feeds", "message"),
    [
        (None, {}, "lack a value for input 'x'"),
        (None, {"x": X, "z": X}, "no input 'z'. It has 'x'"),
        (["z"], {"x": X}, "no output 'z'. It has 'y'"),
        (None, {"x": X.astype(float)}, "Input 'x' takes float32: this is float64"),
        (None, {"x": None}, "Input 'x' takes float32"),
        (None, {"x": X[0]}, r"Input 'x' takes shape \['rows', 32\], not \[32\]"),
        (None, {"x": X[:, :5]}, r"Input 'x' takes shape .*, not \[32, 5\]"),
        (None, {"x": X[:5]}, "could not run the model.*broadcast"),
    ],
)
def test_a_mistake_is_named_and_does_no_harm(session, call, names, feeds, message):
    with pytest.raises(onnxfs.Error, match=message):
        call(session.run, names, feeds)
    models.check(session, models.plain())


def test_sessions_and_runs_may_overlap():
    async def answer(case):
        async with await onnxfs.open(case.model).session_async() as session:
            runs = await asyncio.gather(*(session.run_async(None, case.feeds) for _ in range(3)))
        np.testing.assert_allclose(runs, [[case.expected]] * 3, atol=1e-4)

    async def all_at_once():
        await asyncio.gather(*(answer(build()) for build in models.CASES))

    run_async(all_at_once())


def test_outputs_outlive_a_closed_session():
    session = session_of(models.plain().model)
    (output,) = session.run(None, {"x": X})
    session.close()
    session.close()
    np.testing.assert_allclose(output, X @ A + B, atol=1e-4)
    with pytest.raises(ValueError, match="session is closed"):
        session.run(None, {"x": X})


def test_a_feed_overrides_an_initializer_that_is_an_input():
    inputs = [value("x"), value("a", shape=A.shape)]
    proto = model_of([node("Add", ["x", "a"], ["y"])], [models.tensor(A, "a")], inputs=inputs)
    session = onnxfs.open(proto).session()
    np.testing.assert_array_equal(session.run(None, {"x": X}), [X + A])
    np.testing.assert_array_equal(session.run(None, {"x": X, "a": B}), [X + B])


def test_a_failure_is_explained_from_the_declared_dimensions():
    inputs = [value(name, shape=["batch", "sequence_length"]) for name in ("ids", "mask")]
    session = session_of(model_of([node("Mul", ["ids", "mask"], ["y"])], inputs=inputs))
    clash = r"'sequence_length' is 4 in 'ids' .* but 16 in 'mask' \(axis 1 of \[1, 16\]\)"
    with pytest.raises(onnxfs.EngineError, match=clash) as caught:
        session.run(None, {"ids": X[:1, :4], "mask": X[:1, :16]})
    assert not re.search(r"\.(cc|h):|onnxruntime::", str(caught.value))
    assert session.run(None, {"ids": X[:1, :1], "mask": X[:1, :16]})[0].shape == (1, 16)


@pytest.mark.parametrize("level", ["basic", 1])
def test_one_dict_of_options_serves_both_runtimes(level):
    options = {
        "graph_optimization_level": level,
        "execution_mode": "sequential",
        "execution_order": "priority_based",
        "inter_op_num_threads": 1,
        "enable_mem_reuse": False,
        "session.disable_prepacking": True,
        "add_free_dimension_override_by_name": ("rows", 32),
    }
    session = onnxfs.open(models.plain().model).session(options=options)
    assert session.get_inputs()[0].shape == [32, 32]
    assert session.run(None, {"x": X}, {"logid": "mine"})[0].shape == X.shape
    with pytest.raises(onnxfs.EngineError, match="terminate"):
        session.run(None, {"x": X}, {"terminate": True, "log_severity_level": 4})


def test_a_misspelt_option_is_an_error(session):
    model = onnxfs.open(models.plain().model)
    with pytest.raises(TypeError, match="Did you mean 'intra_op_num_threads'"):
        model.session(options={"intra_op_num_thread": 1})
    with pytest.raises(ValueError, match="one of 'disabled'"):
        model.session(options={"graph_optimization_level": "al"})
    with pytest.raises(TypeError, match=r"'intra_op_num_threads' .* 'two'"):
        model.session(options={"intra_op_num_threads": "two"})
    with pytest.raises(TypeError, match="given as a dict"):
        session.run(None, {"x": X}, "quickly")
    with pytest.raises(TypeError, match="Did you mean 'terminate'"):
        session.run(None, {"x": X}, {"terminat": True})


@pytest.mark.parametrize("labels", [[7, -1, 3], ["é", "b", "a"], list(range(900))])
def test_zip_map_gives_a_dict_for_each_row(labels):
    is_text = isinstance(labels[0], str)
    attribute = {"classlabels_strings" if is_text else "classlabels_int64s": labels}
    nodes = [
        node("Neg", ["x"], ["y"]),
        node("ZipMap", ["y"], ["p"], domain="ai.onnx.ml", **attribute),
    ]
    key = TensorProto.STRING if is_text else TensorProto.INT64
    row = helper.make_map_type_proto(key, helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    zipped = helper.make_value_info("p", helper.make_sequence_type_proto(row))
    proto = make_model(nodes, [value("x")], [value("y"), zipped])
    proto.opset_import.add(domain="ai.onnx.ml", version=1)
    session = session_of(proto)
    x = np.arange(2 * len(labels), dtype=np.float32).reshape(2, -1)
    y, rows = session.run(None, {"x": x})
    assert [list(row.items()) for row in rows] == [sorted(zip(labels, r, strict=True)) for r in y]
    assert session.run(["p"], {"x": x[1]}) == [rows[1:]]
    assert (
        session.get_outputs()[1].type
        == f"seq(map({'string' if is_text else 'int64'},tensor(float)))"
    )

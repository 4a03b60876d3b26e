"""`Session.with_state`, natively and with each of the two ways into onnxruntime-web."""

import asyncio

import numpy as np
import pytest
from onnx import TensorProto, ValueInfoProto, helper

import onnxfs
from tests.runtime import models
from tests.runtime.models import node
from tests.support.protos import value
from tests.support.runtime import IN_PYODIDE, run_async

LINKS = {"seen": "past", "x": "before"}
EMPTY = {"past": np.zeros((0, 2), np.float32), "before": np.zeros((1, 2), np.float32)}


def row(*values):
    return {"x": np.float32([values])}


@pytest.fixture(params=["default", "public API"] if IN_PYODIDE else ["default"])
def ort(request):
    if request.param == "default":
        return None
    from pyodide.code import run_js

    return run_async(run_js('import("onnxruntime-web")'))


@pytest.fixture
def session(ort):
    return onnxfs.open(models.accumulator()).session(ort=ort, options={"log_severity_level": 4})


def test_steps_agree_with_runs_that_feed_outputs_back(session, call):
    state, fed = session.with_state(LINKS, EMPTY), EMPTY
    for step in range(5):
        y, seen, x = session.run(None, fed | row(step, 1))
        fed = {"past": seen, "before": x}
        np.testing.assert_array_equal(call(state.run, None, row(step, 1)), [y])
    assert call(state.run, ["seen"], row(9, 9))[0].tolist() == [*seen.tolist(), [9, 9]]


def test_the_state_shares_no_memory_with_the_caller(session):
    initial, feeds = {"past": np.ones((1, 2), np.float32), "before": [[0, 0]]}, row(1, 2)
    state = session.with_state(LINKS, initial)
    initial["past"][:] = 50
    for array in (*state.run(["seen", "x"], feeds), feeds["x"]):
        array[:] = 100
    assert state.run(None, row(0, 0))[0].tolist() == [[6, 7]]


def passing_through(op_type):
    """A node that gives `x` back as `y`, which a runtime might do without a copy."""
    if op_type == "If":
        branch = helper.make_graph([node("Identity", ["x"], ["z"])], "branch", [], [value("z")])
        return node("If", ["yes"], ["y"], then_branch=branch, else_branch=branch)
    if op_type == "Loop":
        flags = [value(name, TensorProto.BOOL, []) for name in ("go", "on")]
        inputs = [value("turn", TensorProto.INT64, []), flags[0], value("a")]
        nodes = [node("Identity", ["go"], ["on"]), node("Identity", ["a"], ["b"])]
        body = helper.make_graph(nodes, "body", inputs, [flags[1], value("b")])
        return node("Loop", ["turns", "yes", "x"], ["y"], body=body)
    return node(op_type, ["x"], ["y"])


@pytest.mark.parametrize("op_type", ["Identity", "Dropout", "Flatten", "If", "Loop"])
def test_state_that_came_straight_from_a_feed_outlives_it(op_type):
    inputs = [value("x"), value("before"), value("yes", TensorProto.BOOL, [])]
    inputs.append(value("turns", TensorProto.INT64, []))
    nodes = [passing_through(op_type), node("Neg", ["before"], ["out"])]
    proto = models.model_of(nodes, inputs=inputs, outputs=[value("y"), value("out")])
    state = onnxfs.open(proto).session().with_state({"y": "before"}, {"before": models.X * 0})
    x = models.X * 0
    for step in range(4):
        expected = -x
        x += models.X
        (output,) = state.run(None, {"x": x, "yes": True, "turns": step})
        np.testing.assert_array_equal(output, expected)


def test_reset_and_separate_states(session):
    first, second = (session.with_state(LINKS, EMPTY) for _ in range(2))
    first.run(None, row(1, 2))
    assert second.run(["seen"], row(3, 4))[0].tolist() == [[3, 4]]
    first.reset()
    assert first.run(["seen"], row(5, 6))[0].tolist() == [[5, 6]]


def test_a_failed_step_changes_nothing(session, call):
    state = session.with_state(LINKS, EMPTY)
    state.run(None, row(1, 2))
    with pytest.raises(onnxfs.EngineError, match=r"'width' is 3 in 'x' .* but 2 in 'past'"):
        call(state.run, None, row(1, 2, 3))
    with pytest.raises(onnxfs.FeedError, match="'past' comes from the state"):
        call(state.run, None, row(1, 2) | EMPTY)
    assert state.run(["seen"], row(3, 4))[0].tolist() == [[1, 2], [3, 4]]


def test_a_cancelled_step_changes_nothing(session):
    state = session.with_state(LINKS, EMPTY)

    async def cancel_a_step():
        step = asyncio.ensure_future(state.run_async(None, row(1, 2)))
        await asyncio.sleep(0)
        step.cancel()
        await asyncio.wait([step])
        return step.cancelled()

    assert run_async(cancel_a_step())
    assert state.run(["seen"], row(3, 4))[0].tolist() == [[3, 4]]


def test_steps_that_overlap_are_taken_in_turn(session):
    state = session.with_state(LINKS, EMPTY)

    async def steps():
        return await asyncio.gather(*(state.run_async(["seen"], row(n, n)) for n in range(4)))

    assert run_async(steps())[-1][0].tolist() == [[n, n] for n in range(4)]


def test_text_as_state(ort):
    session = onnxfs.open(models.identity(TensorProto.STRING)).session(ort=ort)
    state = session.with_state({"y": "x"}, {"x": ["é", ""]})
    assert state.run(None, {}) == []
    assert state.run(["y"], {})[0].tolist() == ["é", ""]


@pytest.mark.parametrize(
    ("links", "initial", "message"),
    [
        ({"past": "seen"}, {}, "no output 'past'"),
        ({"seen": "future"}, {}, "no input 'future'"),
        ({"seen": "past", "y": "past"}, EMPTY, "'seen', 'y' both feed 'past'"),
        (LINKS, {}, "lacks a value for input 'past', 'before'"),
        ({"seen": "past"}, EMPTY, "No output is linked to 'before'"),
        ({"seen": "past"}, {"past": np.zeros((0, 2))}, "'past' takes float32"),
    ],
)
def test_a_mistake_is_named(links, initial, message):
    with pytest.raises(onnxfs.FeedError, match=message):
        onnxfs.open(models.accumulator()).session().with_state(links, initial)


def test_closing(session):
    with session.with_state(LINKS, EMPTY) as state:
        other = session.with_state(LINKS, EMPTY)
    with pytest.raises(ValueError, match="state is closed"):
        state.run(None, row(1, 2))
    other.run(None, row(1, 2))
    session.close()
    with pytest.raises(ValueError, match="session is closed"):
        other.run(None, row(1, 2))


def test_an_output_with_no_declared_type_is_linked_by_the_inferred_one(ort):
    proto = models.model_of([node("Neg", ["x"], ["y"])], outputs=[ValueInfoProto(name="y")])
    session = onnxfs.open(proto).session(ort=ort)
    assert session.get_outputs()[0].type == "tensor(float)"
    state = session.with_state({"y": "x"}, {"x": models.X})
    state.run(None, {})
    np.testing.assert_array_equal(state.run(["y"], {}), [models.X])


def test_lazy_tables_are_indexed_by_the_state(ort):
    table = np.arange(1 << 20, dtype=np.float32).reshape(-1, 64)
    nodes = [node("Gather", ["table", "ids"], ["y"]), node("Add", ["ids", "by"], ["next"])]
    ids = [value(name, TensorProto.INT64, ["n"]) for name in ("ids", "by", "next")]
    ends = {"inputs": ids[:2], "outputs": [value("y"), ids[2]]}
    proto = models.model_of(nodes, [models.tensor(table, "table")], **ends)
    session = onnxfs.open(proto).session(ort=ort, lazy=True)
    state = session.with_state({"next": "ids"}, {"ids": [0, 5]})
    for rows in ([0, 5], [7, 4]):
        np.testing.assert_array_equal(state.run(None, {"by": [7, -1]}), [table[rows]])
    with pytest.raises(onnxfs.EngineError) as caught:
        state.run(None, {"by": [1, 2, 3]})
    assert caught.type is onnxfs.EngineError
    np.testing.assert_array_equal(state.run(None, {"by": [0, 0]}), [table[[14, 3]]])

"""With `lazy=True` a look-up table stays in its file, and outputs are the same to the bit."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.helper import make_graph, make_node

import onnxfs
from tests.runtime.minilm import FEEDS
from tests.support.protos import make_model, tensors_from, value

ROWS, WIDTH = 40_000, 128
RANDOM = np.random.default_rng(0)
TABLE = RANDOM.standard_normal((ROWS, WIDTH), np.float32)
BYTES = RANDOM.integers(0, 256, (ROWS, WIDTH), np.uint8)
IDS = [[[5, 5, ROWS - 1], [0, -1, -ROWS]], [[7]], np.zeros((1, 0)), np.zeros((0, 3))]


def gather(data="table", ids="ids", output="y", **attributes):
    return make_node("Gather", [data, ids], [output], **attributes)


def model(nodes, outputs="y", ids_type=TensorProto.INT64, inputs=(), **tensors):
    inputs = [value("ids", ids_type, ["batch", "length"]), *inputs]
    return make_model(nodes, inputs, [value(name) for name in outputs], tensors_from(tensors))


def dequantized(scale, **attributes):
    nodes = [
        make_node("DequantizeLinear", ["table", "scale", "zero"], ["f"], **attributes),
        gather("f"),
    ]
    scales = RANDOM.random(scale, np.float32)
    proto = model(nodes, table=BYTES, scale=scales, zero=RANDOM.integers(0, 256, scale, np.uint8))
    proto.graph.value_info.append(value("f", shape=[ROWS, WIDTH]))
    return proto


def block_quantized(table):
    node = make_node(
        "GatherBlockQuantized",
        ["table", "ids", "scale"],
        ["y"],
        domain="com.microsoft",
        block_size=32,
    )
    return model([node], table=table, scale=RANDOM.random((ROWS, WIDTH // 32), np.float32))


def listed_as_input(ir_version):
    proto = model([gather()], inputs=[value("table", shape=TABLE.shape)], table=TABLE)
    proto.ir_version = ir_version
    return proto


def branch(nodes):
    graph = make_graph(nodes, "branch", [], [value(nodes[0].output[0])])
    return make_node("If", ["yes"], ["z"], then_branch=graph, else_branch=graph)


LAZY = {
    "plain": lambda: model([gather()], table=TABLE),
    "last axis counted back": lambda: model([gather(axis=-2)], table=TABLE),
    "rearranged ids": lambda: model(
        [
            make_node("Cast", ["ids"], ["a"], to=TensorProto.INT32),
            make_node("Reshape", ["a", "flat"], ["b"]),
            make_node("Unsqueeze", ["b", "axes"], ["c"]),
            gather(ids="c"),
            make_node("Cast", ["c"], ["z"], to=TensorProto.FLOAT),
        ],
        "yz",
        table=TABLE,
        flat=np.array([-1], np.int64),
        axes=np.array([0], np.int64),
    ),
    "two gathers": lambda: model(
        [gather(), make_node("Flatten", ["ids"], ["a"], axis=0), gather(ids="a", output="z")],
        "yz",
        table=TABLE,
    ),
    "listed as an input, as old models must": lambda: listed_as_input(ir_version=3),
    "names that end alike": lambda: model(
        [
            make_node("Flatten", ["ids"], ["a"], axis=0),
            gather(ids="a"),
            gather("table'", output="z"),
        ],
        "yz",
        **{"table": TABLE, "table'": -TABLE},
    ),
    "float16": lambda: model(
        [make_node("Cast", ["table"], ["f"], to=TensorProto.FLOAT), gather("f")],
        table=TABLE.astype("f2"),
    ),
    "dequantized after": lambda: model(
        [gather(output="q"), make_node("DequantizeLinear", ["q", "scale"], ["y"])],
        table=BYTES,
        scale=np.array(0.1, "f4"),
    ),
    "one scale": lambda: dequantized(()),
    "a scale for each row": lambda: dequantized((ROWS,), axis=0),
    "a scale for each column": lambda: dequantized((WIDTH,), axis=1),
    "scales by block": lambda: dequantized((ROWS, 4), axis=1, block_size=32),
    "4-bit blocks": lambda: block_quantized((BYTES % 16).astype(ml_dtypes.uint4)),
}
WHOLE = {
    "tied to a MatMul": lambda: model(
        [
            gather(),
            make_node("Transpose", ["table"], ["t"]),
            make_node("MatMul", ["y", "t"], ["z"]),
        ],
        "yz",
        table=TABLE,
    ),
    "an output": lambda: model([gather()], ["y", "table"], table=TABLE),
    "captured by a subgraph": lambda: model(
        [gather(), branch([make_node("ReduceSum", ["table"], ["sum"])])],
        "yz",
        table=TABLE,
        yes=np.array(True),
    ),
    "computed ids": lambda: model([make_node("Abs", ["ids"], ["a"]), gather(ids="a")], table=TABLE),
    "gathered by column": lambda: model([gather(axis=1)], table=TABLE),
    "blocks of rows": lambda: dequantized((ROWS // 32, WIDTH), axis=0, block_size=32),
}


def publish(proto, folder, *, external=False):
    onnx.save(proto, folder / "model.onnx", save_as_external_data=external, location="model.data")
    return folder / "model.onnx"


def assert_same_outputs(lazy, eager, ids, dtype=np.int64):
    feeds = {"ids": np.asarray(ids, dtype)}
    for found, expected in zip(lazy.run(None, feeds), eager.run(None, feeds), strict=True):
        assert (found.shape, found.tobytes()) == (expected.shape, expected.tobytes())


class Traffic:
    def __init__(self):
        self.reports = []

    def __call__(self, progress):
        self.reports.append(progress)

    @property
    def stats(self):
        return self.reports[-1].stats


@pytest.mark.parametrize("name", LAZY)
def test_only_the_rows_of_a_run_are_read(name, tmp_path):
    path, traffic = publish(LAZY[name](), tmp_path), Traffic()
    with (
        onnxfs.load_session(path, lazy=True, progress=traffic) as lazy,
        onnxfs.load_session(path) as eager,
    ):
        assert lazy.get_inputs() == eager.get_inputs()
        for ids in IDS:
            assert_same_outputs(lazy, eager, ids)
    assert traffic.stats.bytes < 100_000


@pytest.mark.parametrize("name", WHOLE)
def test_a_table_that_is_needed_whole_loads_as_usual(name, tmp_path, serve):
    path = publish(WHOLE[name](), tmp_path)
    url = serve(tmp_path).url(path.name)
    with onnxfs.load_session(url, lazy=True) as lazy, onnxfs.load_session(path) as eager:
        assert_same_outputs(lazy, eager, [[3, 100, -3]])


@pytest.mark.parametrize("external", [False, True], ids=["single", "external"])
def test_rows_are_fetched_once_and_then_in_bulk(external, tmp_path, serve, call):
    path, traffic = publish(LAZY["plain"](), tmp_path, external=external), Traffic()
    url = serve(tmp_path).url(path.name)
    with call(onnxfs.load_session, url, lazy=True, progress=traffic) as session:

        def requests_for(ids):
            before = traffic.stats.requests
            (rows,) = call(session.run, None, {"ids": np.array([ids], np.int64)})
            assert np.array_equal(rows[0], TABLE[ids])
            return traffic.stats.requests - before

        assert requests_for([30_000, 30_001, 10_000]) == 2
        assert requests_for([10_000, 30_001]) == 0
        assert traffic.stats.bytes < TABLE.nbytes // 10
        assert requests_for(list(range(0, ROWS, 3))) < 20
        assert requests_for(list(range(ROWS))) == 0
        assert traffic.stats.bytes < TABLE.nbytes * 1.1


def test_a_run_that_is_fetching_rows_outlives_its_session(tmp_path, serve, call):
    path, closing = publish(LAZY["names that end alike"](), tmp_path), []
    url = serve(tmp_path).url(path.name)
    session = onnxfs.load_session(url, lazy=True, progress=lambda _: closing and closing.pop()())
    closing.append(session.close)
    first, second = call(session.run, None, {"ids": [[30_000]]})
    assert np.array_equal([first[0, 0], second[0, 0]], [TABLE[30_000], -TABLE[30_000]])
    assert "closed" in repr(session)


def test_a_table_that_a_run_may_replace_still_can_be(tmp_path):
    with onnxfs.load_session(publish(listed_as_input(10), tmp_path), lazy=True) as session:
        (rows,) = session.run(None, {"ids": [[3]], "table": -TABLE})
    assert np.array_equal(rows[0, 0], -TABLE[3])


@pytest.mark.native
@pytest.mark.parametrize("as_dict", [False, True])
def test_a_table_from_the_options_is_used(tmp_path, as_dict):
    import onnxruntime

    other = onnxruntime.OrtValue.ortvalue_from_numpy(-TABLE)
    options = {"add_initializer": ("table", other)}
    if not as_dict:
        options = onnxruntime.SessionOptions()
        options.add_initializer("table", other)
    path = publish(LAZY["plain"](), tmp_path)
    with onnxfs.load_session(path, lazy=True, options=options) as session:
        assert np.array_equal(session.run(None, {"ids": [[3]]})[0][0, 0], -TABLE[3])


@pytest.mark.native
def test_an_optimized_copy_has_its_table(tmp_path):
    path, copy = publish(LAZY["plain"](), tmp_path), tmp_path / "optimized.onnx"
    onnxfs.load_session(path, lazy=True, options={"optimized_model_filepath": str(copy)}).close()
    assert [value.name for value in onnx.load(copy).graph.input] == ["ids"]


def test_a_model_in_memory_may_be_edited_afterwards():
    data = bytearray(LAZY["plain"]().SerializeToString())
    with onnxfs.load_session(data, lazy=True) as session:
        data[:] = bytes(len(data))
        assert np.array_equal(session.run(None, {"ids": [[3]]})[0][0, 0], TABLE[3])


def test_an_outage_does_not_bring_back_an_older_whole_version(tmp_path, serve):
    site, cache = serve(tmp_path), tmp_path / "cache"
    url = site.url(publish(LAZY["plain"](), tmp_path).name)
    onnxfs.prefetch(url, cache=cache)
    publish(model([gather()], table=-TABLE[1:]), tmp_path)
    for _ in ("up", "down"):
        with onnxfs.load_session(url, lazy=True, cache=cache) as session:
            assert np.array_equal(session.run(None, {"ids": [[3]]})[0][0, 0], -TABLE[4])
        site.configure(fail={"status": 500, "times": None})


def test_an_open_session_uses_what_is_prefetched_later(tmp_path, serve):
    site, cache = serve(tmp_path), tmp_path / "cache"
    url = site.url(publish(LAZY["plain"](), tmp_path).name)
    with onnxfs.load_session(url, lazy=True, cache=cache) as session:
        onnxfs.prefetch(url, cache=cache)
        site.reset()
        assert np.array_equal(session.run(None, {"ids": [[30_000]]})[0][0, 0], TABLE[30_000])
    assert not site.requests


def test_ids_are_cast_as_the_graph_would(tmp_path):
    nodes = [make_node("Cast", ["ids"], ["a"], to=TensorProto.INT64), gather(ids="a")]
    path = publish(model(nodes, ids_type=TensorProto.FLOAT, table=TABLE), tmp_path)
    with onnxfs.load_session(path, lazy=True) as lazy, onnxfs.load_session(path) as eager:
        assert_same_outputs(lazy, eager, [[2.9, -2.9, -0.5]], np.float32)


@pytest.mark.parametrize("lazy", [True, False])
@pytest.mark.parametrize("bad", [ROWS, -ROWS - 1])
def test_an_id_out_of_range_is_the_same_error(bad, lazy, tmp_path):
    with onnxfs.load_session(publish(LAZY["plain"](), tmp_path), lazy=lazy) as session:
        with pytest.raises(onnxfs.EngineError, match=rf"idx={bad} .*\[-{ROWS},{ROWS - 1}\]"):
            session.run(None, {"ids": np.array([[1, bad]], np.int64)})
        assert np.array_equal(session.run(None, {"ids": [[1]]})[0][0, 0], TABLE[1])


def test_a_session_outlives_its_model_and_never_mixes_versions(tmp_path, serve):
    path = publish(LAZY["plain"](), tmp_path)
    with onnxfs.open(serve(tmp_path).url(path.name)) as opened:
        session = opened.session(lazy=True)
    with session:
        assert np.array_equal(session.run(None, {"ids": [[20_000]]})[0][0, 0], TABLE[20_000])
        publish(model([gather()], table=-TABLE), tmp_path)
        with pytest.raises(onnxfs.SourceChangedError):
            session.run(None, {"ids": [[30_000]]})
        assert np.array_equal(session.run(None, {"ids": [[20_000]]})[0][0, 0], TABLE[20_000])


@pytest.mark.parametrize("name", ["minilm", "minilm-quantized"])
def test_minilm_needs_half_of_its_bytes(name, find_real_model, serve):
    path, traffic = find_real_model(name).path, Traffic()
    with onnxfs.load_session(
        serve(path.parent).url(path.name), lazy=True, progress=traffic
    ) as lazy:
        found = lazy.run(None, FEEDS)[0]
    with onnxfs.load_session(path) as eager:
        assert found.tobytes() == eager.run(None, FEEDS)[0].tobytes()
    assert traffic.stats.bytes < 0.55 * path.stat().st_size

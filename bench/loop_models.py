"""The models that `bench.loops` runs, and what each is fed."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

Feed = tuple[str, list[int], float]
"""A type, a shape, and the value of every element."""


class Loop(NamedTuple):
    model: bytes | None
    """None for MiniLM."""
    feeds: dict[str, Feed]
    links: dict[str, str]
    output: str
    steps: int
    turns: int = 1
    """For each sample. Short turns keep the machine's drift from favouring one side."""


class _Graph:
    def __init__(self) -> None:
        self._nodes, self._weights = [], []
        self._random = np.random.default_rng(0)

    def add(self, op_type: str, *inputs: str, name: str = "", **attributes: object) -> str:
        name = name or f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def constant(self, array: np.ndarray) -> str:
        self._weights.append(numpy_helper.from_array(array, f"weight{len(self._weights)}"))
        return self._weights[-1].name

    def dense(self, x: str, rows: int, columns: int) -> str:
        weight = self._random.normal(0, 0.5 / rows**0.5, (rows, columns)).astype(np.float32)
        return self.add("MatMul", x, self.constant(weight))

    def model(self, inputs: dict[str, list[int | str]], outputs: list[str]) -> bytes:
        ends = [
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name])
                for name in shapes
            ]
            for shapes in (inputs, dict.fromkeys(outputs))
        ]
        graph = helper.make_graph(self._nodes, "loop", *ends, self._weights)
        opsets = [helper.make_opsetid("", 21)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def decoder() -> Loop:
    """30 attention layers of width 192, with the cache of SmolLM2-135M after 512 tokens."""
    graph, links, x = _Graph(), {}, "x"
    heads, merged = (graph.constant(np.int64(shape)) for shape in ([1, 3, 1, 64], [1, 1, 192]))
    for layer in range(30):
        query, *new = (graph.add("Reshape", graph.dense(x, 192, 192), heads) for _ in range(3))
        cached = []
        for kind, tensor in zip(("key", "value"), new, strict=True):
            past, present = f"past.{layer}.{kind}", f"present.{layer}.{kind}"
            cached.append(graph.add("Concat", past, tensor, axis=2, name=present))
            links[present] = past
        scores = graph.add("MatMul", query, graph.add("Transpose", cached[0], perm=[0, 1, 3, 2]))
        mixed = graph.add("MatMul", graph.add("Softmax", scores), cached[1])
        x = graph.add("Add", x, graph.add("Reshape", mixed, merged))
    inputs = {"x": [1, 1, 192]} | {name: [1, 3, "past", 64] for name in links.values()}
    feeds = {name: ("float32", [1, 3, 512, 64], 0.01) for name in links.values()}
    feeds["x"] = ("float32", [1, 1, 192], 0.1)
    return Loop(graph.model(inputs, [x, *links]), feeds, links, x, 30)


def recurrent() -> Loop:
    """Four recurrent layers of width 512, fed 512 samples a step."""
    graph, links = _Graph(), {}
    x = graph.dense("audio", 512, 512)
    for layer in range(4):
        mixed = graph.add("Add", graph.dense(x, 512, 512), graph.dense(f"state{layer}", 512, 512))
        x = graph.add("Tanh", mixed, name=f"next{layer}")
        links[x] = f"state{layer}"
    output = graph.add("Sigmoid", graph.dense(x, 512, 1))
    inputs = {"audio": [1, 512]} | {name: [1, 512] for name in links.values()}
    feeds = {name: ("float32", shape, 0.1) for name, shape in inputs.items()}
    return Loop(graph.model(inputs, [output, *links]), feeds, links, output, 100, 15)


def minilm(sentences: int, steps: int, turns: int) -> Loop:
    """Sentences of 16 tokens."""
    values = {"input_ids": 2023, "attention_mask": 1, "token_type_ids": 0}
    feeds = {name: ("int64", [sentences, 16], value) for name, value in values.items()}
    return Loop(None, feeds, {}, "last_hidden_state", steps, turns)


LOOPS = {
    "Decoder, `State`": decoder,
    "Recurrent model, `State`": recurrent,
    "MiniLM, one sentence": lambda: minilm(1, 2, 10),
    "MiniLM, 32 sentences": lambda: minilm(32, 1, 1),
}

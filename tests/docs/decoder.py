"""A small decoder with real attention, and the inputs and outputs that Optimum gives one."""

import numpy as np
import onnx
import onnx.parser

VOCABULARY, POSITIONS, HEADS, WIDTH = 64, 32, 2, 8
HIDDEN = HEADS * WIDTH
CACHE = f"float[1, {HEADS}, past, {WIDTH}]"
GROWN_CACHE = f"float[1, {HEADS}, total, {WIDTH}]"

GRAPH = f"""
<ir_version: 9, opset_import: ["": 18]>
decoder (
    int64[1, new] input_ids, int64[1, new] position_ids, int64[1, total] attention_mask,
    {CACHE} past_key, {CACHE} past_value
) => (float[1, new, {VOCABULARY}] logits, {GROWN_CACHE} present_key, {GROWN_CACHE} present_value)
<int64 one = {{1}}, int64[1] last = {{-1}}, float never = {{-1e9}},
 int64[4] split = {{1, -1, {HEADS}, {WIDTH}}}, int64[3] joined = {{1, -1, {HIDDEN}}}>
{{
    meanings = Gather(words, input_ids)
    offsets = Gather(places, position_ids)
    hidden = Add(meanings, offsets)
    by_head = Reshape(hidden, split)
    heads = Transpose<perm = [0, 2, 1, 3]>(by_head)
    key = MatMul(heads, to_key)
    present_key = Concat<axis = 2>(past_key, key)
    present_value = Concat<axis = 2>(past_value, heads)
    keys = Transpose<perm = [0, 1, 3, 2]>(present_key)
    scores = MatMul(heads, keys)
    key_positions = CumSum<exclusive = 1>(attention_mask, one)
    query_positions = Unsqueeze(position_ids, last)
    is_later = Greater(key_positions, query_positions)
    causal = Where(is_later, never, scores)
    attention = Softmax(causal)
    mixed = MatMul(attention, present_value)
    by_token = Transpose<perm = [0, 2, 1, 3]>(mixed)
    attended = Reshape(by_token, joined)
    logits = MatMul(attended, to_logits)
}}"""

SHAPES = {
    "words": (VOCABULARY, HIDDEN),
    "places": (POSITIONS, HIDDEN),
    "to_key": (WIDTH, WIDTH),
    "to_logits": (HIDDEN, VOCABULARY),
}

# The text format of older onnx releases has no names with dots.
DOTTED = {
    f"{short}_{kind}": f"{long}.0.{kind}"
    for short, long in (("past", "past_key_values"), ("present", "present"))
    for kind in ("key", "value")
}


def decoder():
    model = onnx.parser.parse_model(GRAPH)
    graph, random = model.graph, np.random.default_rng(0)
    for name, shape in SHAPES.items():
        weight = random.standard_normal(shape, np.float32)
        graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    for value in (*graph.input, *graph.output):
        value.name = DOTTED.get(value.name, value.name)
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [DOTTED.get(name, name) for name in names]
    return model


def logits_of(session, tokens):
    """From one run over all of them, with no cache."""
    empty = np.zeros((1, HEADS, 0, WIDTH), np.float32)
    feeds = {
        "input_ids": [tokens],
        "position_ids": [list(range(len(tokens)))],
        "attention_mask": [[1] * len(tokens)],
        "past_key_values.0.key": empty,
        "past_key_values.0.value": empty,
    }
    return session.run(["logits"], feeds)[0][0]

"""A sentence for MiniLM. As a program, prints what plain onnxruntime makes of it."""

import json
import sys

import numpy as np

TOKENS = np.array([[101, 2023, 2003, 2019, 2742, 6251, 102]], np.int64)
FEEDS = {
    "input_ids": TOKENS,
    "attention_mask": np.ones_like(TOKENS),
    "token_type_ids": np.zeros_like(TOKENS),
}
TOLERANCES = {"minilm": 1e-4, "minilm-quantized": 0.1}
"""Activations are quantized as the model runs, so one rounding can move a value a whole step."""


def native_output(path):
    import onnxruntime

    return onnxruntime.InferenceSession(path).run(None, FEEDS)[0]


if __name__ == "__main__":
    print(json.dumps(native_output(sys.argv[1]).tolist()))

"""The public test files, as `tools.prepare_fixtures` lays them out."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "build" / "fixtures"
READY = "ready.json"
LAYOUTS = ("single", "external")
REAL_MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "kokoro-quantized": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx"),
}
MINILM_VOCABULARY = ("Xenova/all-MiniLM-L6-v2", "vocab.txt")


def describe(array):
    """An array's dtype, shape and bytes, in a form that survives JSON."""
    digest = hashlib.sha256(array.tobytes()).hexdigest()
    return {"dtype": array.dtype.name, "shape": list(array.shape), "sha256": digest}


def described(arrays):
    return {name: describe(array) for name, array in arrays.items()}


@dataclass(frozen=True)
class RealModel:
    name: str
    layout: str

    @property
    def directory(self):
        return FIXTURES / self.name / self.layout

    @property
    def path(self):
        return self.directory / "model.onnx"

    @property
    def expected(self):
        """`describe(onnx.numpy_helper.to_array(...))` of each initializer, in file order."""
        return json.loads((FIXTURES / self.name / READY).read_text())

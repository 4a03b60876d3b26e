"""The code under test. It was written for onnxruntime, and knows nothing of Pyodide."""

from pathlib import Path

import numpy as np
import onnxruntime

MODEL = Path(__file__).with_name("model.onnx")
"""`fahrenheit = celsius * scale + offset`."""


def to_fahrenheit(celsius: list[float]) -> list[float]:
    session = onnxruntime.InferenceSession(MODEL)
    (fahrenheit,) = session.run(None, {"celsius": np.array(celsius, np.float32)})
    return fahrenheit.tolist()

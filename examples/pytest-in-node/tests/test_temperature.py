import pytest
from temperature import MODEL, to_fahrenheit

import onnxfs


def test_the_model_runs() -> None:
    assert to_fahrenheit([-40, 100]) == pytest.approx([-40, 212])


def test_its_weights() -> None:
    assert onnxfs.load_weights(MODEL)["offset"] == 32

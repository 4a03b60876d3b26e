import pytest


@pytest.fixture
def path(tmp_path):
    """A destination in an empty folder."""
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "model.onnx"

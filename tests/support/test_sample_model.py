import numpy as np
import onnxruntime

from tools.sample_model import save_sample_model


def test_the_sample_model_runs_from_external_data(tmp_path):
    save_sample_model(tmp_path)
    assert (tmp_path / "sample.onnx.data").stat().st_size > 500_000
    images = np.random.default_rng(0).random((2, 1, 32, 32), dtype=np.float32)
    (scores,) = onnxruntime.InferenceSession(tmp_path / "sample.onnx").run(None, {"image": images})
    np.testing.assert_allclose(scores.sum(axis=1), 1, rtol=1e-5)
    assert not np.allclose(scores[0], scores[1])

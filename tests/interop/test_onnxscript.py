"""onnxscript's optimizer and rewriter, on a model that stays where it is."""

import numpy as np
import pytest

import onnxfs

pytestmark = pytest.mark.native


def test_a_url_is_optimized_and_still_gives_the_same_answer(find_real_model, serve, tmp_path):
    from onnxscript import optimizer, rewriter

    real = find_real_model("minilm")
    site = serve(real.directory)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.reset()
        edited = model.to_ir()
    nodes = len(edited.graph)
    rewriter.rewrite(optimizer.optimize(edited))
    assert len(edited.graph) < nodes
    assert site.bytes_sent < real.path.stat().st_size / 10
    onnxfs.save(edited, tmp_path / "model.onnx")

    def answer(source):
        with onnxfs.open(source) as model, model.session() as session:
            return session.run(None, {each.name: np.ones((1, 4), "q") for each in model.inputs})[0]

    expected = answer(real.path)
    for source in (edited, tmp_path / "model.onnx"):
        np.testing.assert_allclose(answer(source), expected, atol=1e-4)

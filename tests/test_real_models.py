"""The main job, on real models: every initializer equals what onnx reads."""

import onnxfs
from tests.support.public_files import described


def test_every_initializer_from_a_path(real_model):
    assert described(onnxfs.load_weights(real_model.path)) == real_model.expected


def test_every_initializer_streamed_from_a_url(real_model, serve):
    site = serve(real_model.directory)
    weights = onnxfs.load_weights(site.url(real_model.path.name))
    assert described(weights) == real_model.expected
    # External data adds its own request, and one to see that the model has not changed since.
    assert len(site.requests) == (1 if real_model.layout == "single" else 3)


def test_every_initializer_read_by_ranges(real_model, serve):
    with onnxfs.open(serve(real_model.directory).url(real_model.path.name)) as model:
        assert described(model.read()) == real_model.expected

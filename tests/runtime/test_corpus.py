"""ONNX's backend tests, against their recorded outputs."""

import numpy as np
import onnx
from onnx import numpy_helper

import onnxfs
from tests.runtime.models import write
from tests.support.runtime import IN_PYODIDE

STRIDE = 6
RUNTIME_DIFFERS = {
    "test_attention_4d_causal_nonpad_continued_prefill",
    "test_dft_rfft_opset19",
    "test_resize_downsample_scales_linear_align_corners",
    "test_training_dropout",
}
"""The runtimes miss the recorded outputs of these when they are called directly, too."""

QUIET = {"log_severity_level": 4}


def arrays(folder, kind):
    paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda p: (len(p.name), p))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def sample(corpus):
    for path in sorted(corpus.glob("*/*/model.onnx"))[::STRIDE]:
        proto = onnx.load(path)
        if all(
            end.type.HasField("tensor_type") for end in (*proto.graph.input, *proto.graph.output)
        ):
            yield path.parent, proto


def agrees(actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if actual.dtype.kind in "Obiu":
        return np.array_equal(actual, expected)
    tolerance = 1e-3 if actual.itemsize > 2 else 2e-2
    return np.allclose(actual.astype(float), expected.astype(float), tolerance, 1e-4, True)


def outputs_of(session, folder):
    names = [arg.name for arg in session.get_inputs()]
    return session.run(None, dict(zip(names, arrays(folder, "input"), strict=True)))


def is_right(outputs, folder):
    return all(agrees(*pair) for pair in zip(outputs, arrays(folder, "output"), strict=True))


def plain_runtime_is_right(folder):
    import onnxruntime

    try:
        return is_right(
            outputs_of(onnxruntime.InferenceSession(folder / "model.onnx"), folder), folder
        )
    except Exception:
        return False


def test_a_sample_of_the_corpus(corpus, tmp_path):
    right, wrong, refused = [], [], []
    for folder, proto in sample(corpus):
        path = write(proto, tmp_path, start=0)
        try:
            with onnxfs.open(path) as model, model.session(options=QUIET) as session:
                outputs = outputs_of(session, folder)
        except RuntimeError:
            # The corpus has operators, opsets and types that the runtimes lack.
            refused.append(folder)
        else:
            (right if is_right(outputs, folder) else wrong).append(folder)
    assert {folder.name for folder in wrong} <= RUNTIME_DIFFERS
    assert len(right) > 250
    assert IN_PYODIDE or not any(map(plain_runtime_is_right, wrong + refused))

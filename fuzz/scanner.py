"""Any bytes as a model: read as onnx reads them, or refused with an `onnxfs.Error`."""

from tests.format.feeding import assert_cuts_do_not_matter
from tests.format.oracle import assert_agrees
from tests.format.quirks import quirky_model
from tests.support.encoding import FLOAT, constant, external, field, model, model_of, tensor

_LONGEST_SEED = 3000


def seeds() -> list[bytes]:
    outside = tensor("w", FLOAT, [2], external("w", offset=4, length=8, prepacked_0="k|0;4;0"))
    models = [model_of(outside), model(constant(outside), field(5, outside))]
    return models + [data for data in map(quirky_model, range(300)) if len(data) < _LONGEST_SEED]


def check(data: bytes) -> None:
    assert_cuts_do_not_matter(data)
    assert_agrees(data)

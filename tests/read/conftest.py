import numpy as np
import pytest

from tests.support.encoding import FLOAT, constant, external, field, model, number, raw, tensor

WEIGHT = np.arange(256 * 1024, dtype=np.float32).reshape(256, 1024)


@pytest.fixture
def weight():
    return WEIGHT


@pytest.fixture
def path(tmp_path):
    """A model with `weight` in a Constant, in two initializers and in a data file."""

    def holding(name, storage):
        return tensor(name, FLOAT, WEIGHT.shape, storage)

    def value(name):
        shape = field(2, field(1, field(2, "batch")), field(1, number(1, 1024)), field(1))
        return field(1, name) + field(2, field(1, number(1, FLOAT), shape))

    values = WEIGHT.tobytes()
    sequence = field(1, "y") + field(2, field(4, field(1, field(1, number(1, FLOAT)))))
    data = model(
        constant(holding("", raw(values))),
        field(5, holding("raw", raw(values))),
        field(5, holding("typed", field(4, values))),
        field(5, holding("outside", external("m.data", offset=4096))),
        field(11, value("x")) + field(11, value("raw")) + field(12, sequence),
    )
    data += field(2, "maker") + field(3, "1.0") + field(14, field(1, "key"), field(2, "value"))
    (tmp_path / "m.data").write_bytes(bytes(4096) + values)
    (tmp_path / "m.onnx").write_bytes(data)
    return tmp_path / "m.onnx"

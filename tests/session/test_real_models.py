import json

import numpy as np
import pytest

import onnxfs
from tests.session import minilm
from tests.support.public_files import LAYOUTS
from tests.support.runtime import IN_PYODIDE


def reference(path):
    if not IN_PYODIDE:
        return minilm.native_output(path)
    import js
    from pyodide.ffi import to_js

    execute = js.process.getBuiltinModule("child_process").execFileSync
    arguments = to_js(["-m", "tests.session.minilm", str(path)])
    return json.loads(execute(".venv/bin/python", arguments, encoding="utf8"))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", minilm.TOLERANCES)
def test_minilm_matches_plain_onnxruntime(name, layout, find_real_model):
    path = find_real_model(name, layout).path
    with onnxfs.open(path) as model, model.session() as session:
        (actual,) = session.run(None, minilm.FEEDS)
    tolerance = minilm.TOLERANCES[name] if IN_PYODIDE else 1e-6
    np.testing.assert_allclose(actual, reference(path), atol=tolerance, rtol=0)

import json

import numpy as np
import pytest

import onnxfs
from tests.runtime import minilm
from tests.support.public_files import LAYOUTS
from tests.support.runtime import IN_PYODIDE, run_async


def reference(path):
    if not IN_PYODIDE:
        return minilm.native_output(path)
    from pyodide.code import run_js

    # After an await, since a process that forks on one of JSPI's stacks crashes.
    execute = run_js("""async (program, ...args) => {
      const { execFileSync } = await import("node:child_process");
      return execFileSync(program, args, { encoding: "utf8" });
    }""")
    return json.loads(run_async(execute(".venv/bin/python", "-m", minilm.__name__, str(path))))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", minilm.TOLERANCES)
def test_minilm_matches_plain_onnxruntime(name, layout, find_real_model):
    path = find_real_model(name, layout).path
    with onnxfs.open(path) as model, model.session() as session:
        (actual,) = session.run(None, minilm.FEEDS)
    tolerance = minilm.TOLERANCES[name] if IN_PYODIDE else 1e-6
    np.testing.assert_allclose(actual, reference(path), atol=tolerance, rtol=0)

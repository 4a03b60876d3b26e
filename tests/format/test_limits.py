"""Past a limit, the refusal is clear and costs little. Below it, work grows in step with size."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import onnxfs
from tests.format.excesses import EXCESSES
from tests.support.encoding import STRING, constant, field, floats, model, model_of, node, tensor

CONTRADICTIONS = {"huge typed shape", "huge external shape", "column of a huge shape"}


@pytest.mark.native
def test_excesses_are_refused_under_caps_on_memory_and_time(request):
    pytest.importorskip("resource")

    def check(names):
        finished = subprocess.run(
            [sys.executable, "-m", "tests.format.excesses", *names],
            cwd=request.config.rootpath,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
        kinds = [line.partition(":")[0] for line in finished.stdout.splitlines()]
        expected = {n: "FormatError" if n in CONTRADICTIONS else "LimitError" for n in names}
        assert dict(zip(names, kinds, strict=False)) == expected, finished.stderr

    with ThreadPoolExecutor() as pool:
        list(pool.map(check, ([*EXCESSES][::2], [*EXCESSES][1::2])))


def calls_to_read(data):
    """A measure of work that does not depend on the machine."""
    count = 0

    def tally(*_):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        opened = onnxfs.open(data)
        opened.read(opened.tensors)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    "build",
    [
        lambda n: model_of(*(floats(f"{i}", 1) for i in range(n))),
        lambda n: model(constant(floats("", *range(300))) * n),
        lambda n: model(node("Op", field(10, floats("", 1)) * n)),
        lambda n: model(node("Op", *[field(5, floats("", 1))] * n)),
    ],
    ids=["initializers", "constants", "one attribute", "one node"],
)
def test_ten_times_the_tensors_is_at_most_twelve_times_the_work(build):
    calls_to_read(build(1))
    assert calls_to_read(build(500)) <= 12 * calls_to_read(build(50))


def test_a_vocabulary_is_not_too_many_fields():
    count = 300_000
    weights = onnxfs.load_weights(model_of(tensor("t", STRING, [count], field(6, "ab") * count)))
    assert weights["t"].tolist() == ["ab"] * count

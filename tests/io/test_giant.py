"""Offsets past 4 GiB."""

import pytest

import onnxfs
from tests.io.giant import COUNT, PARTS, assert_part, write_giant


@pytest.fixture(scope="module")
def giant(tmp_path_factory):
    return write_giant(tmp_path_factory.mktemp("giant"))


@pytest.mark.parametrize("copy", [True, False])
def test_a_tensor_past_4_gib_is_read(copy, giant, call):
    with onnxfs.open(giant) as model:
        assert_part(PARTS[-1], call(model.initializers[PARTS[-1]].numpy, copy=copy))
        assert call(model.initializers["whole"].numpy, -1, copy=copy)[-1] == COUNT


def test_a_range_past_4_gib_is_fetched(giant, serve):
    with onnxfs.open(serve(giant.parent).url(giant.name)) as model:
        assert model.initializers["whole"][-1, -1] == COUNT


def test_a_range_past_4_gib_is_mapped(giant):
    data = giant.with_name("w.bin")
    with onnxfs.map_file(data, data.stat().st_size - 2) as mapped:
        assert mapped.data == bytes([0, COUNT])


@pytest.mark.pyodide
def test_a_tensor_too_large_for_the_heap_points_to_slicing(giant):
    with onnxfs.open(giant) as model, pytest.raises(onnxfs.LimitError, match=r"'whole'.*slices"):
        model.initializers["whole"].numpy()

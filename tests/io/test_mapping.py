"""`map_file`, and `copy=False` on top of it."""

import mmap
import os
from pathlib import Path

import numpy as np
import pytest

import onnxfs
from tests.io.samples import BIAS, stored, write
from tests.support.encoding import model_of
from tests.support.resources import locked_bytes, open_descriptors
from tests.support.runtime import IN_PYODIDE

CONTENT = np.random.default_rng(0).bytes(200_000)
PAGE = mmap.PAGESIZE


@pytest.fixture
def path(folder):
    write(folder, {"data": CONTENT})
    return folder / "data"


@pytest.mark.parametrize("granularity", [max(PAGE, 4096), 65536])
def test_any_offset_is_mapped(granularity, path, monkeypatch):
    monkeypatch.setattr(mmap, "ALLOCATIONGRANULARITY", granularity)
    for offset in (0, 1, 4095, 4096, 4097, 65535, 65536, 65537, 199_999):
        with onnxfs.map_file(path, offset) as mapped:
            assert mapped.data == CONTENT[offset:]
            assert mapped.data.readonly
            assert mapped.is_mapped is not IN_PYODIDE
            if mapped.is_mapped:
                assert len(mapped.data.obj) - len(mapped) == offset % granularity


@pytest.mark.parametrize(("offset", "length"), [(0, 0), (len(CONTENT), None)])
def test_an_empty_range_is_empty(offset, length, path):
    with onnxfs.map_file(path, offset, length) as mapped:
        mapped.lock()
        assert (mapped.data, mapped.evict()) == (b"", 0)


@pytest.mark.parametrize(
    ("offset", "length"), [(-1, 1), (0, -1), (200_001, None), (1, 200_000), (1 << 70, 1)]
)
def test_a_range_outside_the_file_is_refused(offset, length, path):
    before = open_descriptors()
    with pytest.raises(ValueError, match="do not lie within"):
        onnxfs.map_file(path, offset, length)
    assert open_descriptors() <= before


def test_only_a_regular_file_is_mapped(folder):
    with pytest.raises(onnxfs.UnsupportedError, match="regular"):
        onnxfs.map_file(folder)


def test_views_outlive_the_descriptor_a_resize_and_closing(path):
    number = os.open(path, os.O_RDONLY)
    mapped = onnxfs.map_file(number, 5, 10)
    os.close(number)
    first = np.frombuffer(mapped.data, np.uint8)
    with path.open("ab") as file:
        file.write(b"grown")
    mapped.resize(None)
    with pytest.raises(ValueError, match="do not lie within"):
        mapped.resize(1 << 20)
    second = mapped.data
    mapped.close()
    assert (first.tobytes(), second) == (CONTENT[5:15], CONTENT[5:] + b"grown")
    for use in (mapped.evict, mapped.lock, lambda: mapped.resize(1)):
        with pytest.raises(ValueError, match="mapping is closed"):
            use()


@pytest.mark.native
def test_a_file_that_cannot_be_mapped_is_read(path, monkeypatch):
    class Unavailable(mmap.mmap):
        def __new__(cls, *_, **__):
            raise OSError("this file system cannot map")

    monkeypatch.setattr(mmap, "mmap", Unavailable)
    with onnxfs.map_file(path, 7, 100) as mapped:
        assert (mapped.is_mapped, mapped.data, mapped.evict()) == (False, CONTENT[7:107], 0)
    opened = onnxfs.open(model_of(stored("w", "data")), base=path.parent)
    assert opened.read(copy=False)["w"].tobytes() == CONTENT[: BIAS.nbytes]


@pytest.mark.native
def test_only_whole_pages_are_evicted(path):
    page = PAGE if hasattr(mmap, "MADV_DONTNEED") else 0
    with onnxfs.map_file(path, 1, 3 * PAGE) as mapped:
        assert mapped.evict() == 2 * page
        assert mapped.evict(PAGE - 1, PAGE) == page
        assert mapped.evict(PAGE, PAGE) == 0
        assert mapped.data == CONTENT[1 : 3 * PAGE + 1]


@pytest.mark.native
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux to count pages")
def test_a_lock_follows_a_resize_and_ends_with_closing(path):
    with onnxfs.map_file(path, PAGE, PAGE) as mapped:
        views = [mapped.data]
        mapped.lock()
        assert (locked_bytes(), mapped.evict()) == (PAGE, 0)
        mapped.resize(2 * PAGE)
        assert locked_bytes() == 2 * PAGE
        mapped.unlock()
        assert locked_bytes() == 0
        mapped.lock()
        views.append(mapped.data)
    assert locked_bytes() == 0


@pytest.mark.native
def test_aligned_tensors_share_one_mapping_and_others_are_copied(path):
    tensors = [stored(f"{offset}", "data", offset=offset) for offset in (0, 8192, 8193)]
    with onnxfs.open(model_of(*tensors), base=path.parent) as opened:
        arrays = [tensor.numpy(copy=False) for tensor in opened.initializers.values()]
    assert arrays[1].ctypes.data - arrays[0].ctypes.data == 8192
    assert arrays[2].flags.aligned
    assert [a.tobytes() for a in arrays] == [CONTENT[at : at + 28] for at in (0, 8192, 8193)]

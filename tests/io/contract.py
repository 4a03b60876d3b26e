"""What every kind of source must do. It needs no pytest, so that browsers run it too.

`subject.open(sample)` opens one of `samples.SAMPLES`. `subject.call(function, ...)` runs the
function or its `_async` twin.
"""

import inspect
import re
from contextlib import ExitStack, contextmanager

import numpy as np

import onnxfs
from tests.io.samples import TABLE, WEIGHTS

CLAUSES = []


class Subject(ExitStack):
    """One kind of source in one form. Holds what the kind opened until it is closed."""

    def __init__(self, kind, form, *, root=None, url=None, js_picked=None):
        super().__init__()
        self.kind, self.form = kind, form
        self.root, self.url, self.js_picked = root, url, js_picked

    async def call(self, function, /, *args, **kwargs):
        if self.form == "blocking":
            return function(*args, **kwargs)
        owner = function.__self__ if inspect.ismethod(function) else onnxfs
        return await getattr(owner, f"{function.__name__}_async")(*args, **kwargs)

    async def open(self, sample, function=onnxfs.open):
        arguments = self.kind(self, sample)
        if inspect.isawaitable(arguments):
            arguments = await arguments
        return await self.call(function, **arguments)


def clause(check):
    CLAUSES.append(check)
    return check


@contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        message = str(error)
    else:
        raise AssertionError(f"no {kind.__name__}")
    assert re.search(pattern, message), message


def assert_weights(arrays):
    assert list(arrays) == list(WEIGHTS)
    for name, array in arrays.items():
        assert array.dtype == np.float32
        assert np.array_equal(array, WEIGHTS[name]), name


@clause
async def arrays_are_right_aligned_and_the_callers_own(subject):
    with await subject.open("sound") as model:
        assert model.files == ["w.bin", "é 100%.bin"]
        for array in (await subject.call(model.read)).values():
            assert array.ctypes.data % 64 == 0
            array[...] = 0
        assert_weights(await subject.call(model.read))
        assert await subject.call(model.verify) == []


@clause
async def weights_load_in_one_call(subject):
    assert_weights(await subject.open("sound", onnxfs.load_weights))


@clause
async def an_index_reads_only_its_rows(subject):
    with await subject.open("sound") as model:
        table = model.initializers["table"]
        for index in (slice(290, None), (slice(None, None, 7), 3), [299, 0, 299]):
            assert np.array_equal(await subject.call(table.numpy, index), TABLE[index])
        before = model.stats.bytes
        await subject.call(table.numpy, slice(100, 110))
        assert model.stats.bytes - before <= TABLE[100:110].nbytes
        assert await subject.call(table.tobytes) == TABLE.tobytes()


@clause
async def closing_ends_reads_and_spares_arrays(subject):
    with await subject.open("sound") as model:
        arrays = await subject.call(model.read, copy=False)
    model.close()
    assert_weights(arrays)
    assert not any(array.flags.writeable for array in arrays.values())
    with raises(ValueError, "closed"):
        await subject.call(model.initializers["bias"].numpy)


@clause
async def unsound_data_can_be_listed_but_not_read(subject):
    for sample, kind, cause in (
        ("escaping", onnxfs.ContainmentError, r"\.\./sound/w\.bin.*leaves"),
        ("misnamed", onnxfs.MissingDataError, r"model\.onnx\.data"),
        ("short", onnxfs.FormatError, "truncated"),
        ("pointer", onnxfs.FormatError, "Git LFS"),
    ):
        with await subject.open(sample) as model:
            assert model.initializers["w"].shape == (7,)
            with raises(kind, f"'w'.*{cause}"):
                await subject.call(model.read)
            assert [type(problem) for problem in await subject.call(model.verify)] == [kind]


@clause
async def what_is_no_model_is_named(subject):
    causes = {"truncated": "truncated", "empty": "empty", "page": "HTML", "gguf": "GGUF"}
    for sample, cause in causes.items():
        for function in (onnxfs.open, onnxfs.load_weights):
            with raises(onnxfs.FormatError, cause):
                await subject.open(sample, function)

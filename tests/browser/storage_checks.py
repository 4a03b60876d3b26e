"""Python bodies of the storage, read and Firefox specs."""

import js
import numpy as np
from pyodide.ffi import can_run_sync, to_js

import onnxfs
from onnxfs._io.browser.body import JsBuffer
from tests.browser import storage_kinds
from tests.io import giant, js_kinds, kinds
from tests.io.contract import CLAUSES, Subject, assert_weights, raises
from tests.io.samples import BIAS, SOUND, TABLE, one_tensor
from tests.support.public_files import described
from tests.support.resources import heap_size


async def keeps_contract(kind, *, can_block, **places):
    """In both forms. Where blocking cannot be, the blocking form must name its twin."""
    for form in ("async", "blocking") if can_block else ("async",):
        for clause in CLAUSES:
            with Subject(kind, form, **places) as subject:
                try:
                    await clause(subject)
                except BaseException as error:
                    error.add_note(f"{kind.__name__}, {form}")
                    raise
    if not can_block:
        with (
            Subject(kind, "blocking", **places) as subject,
            raises(onnxfs.UnsupportedError, "load_weights_async"),
        ):
            await subject.open("sound", onnxfs.load_weights)


async def sources_keep_contract(url):
    can_block = onnxfs.environment().can_block
    for kind in (*js_kinds.ARRAYS, kinds.buffers, kinds.mounted):
        await keeps_contract(kind, can_block=True)
    for kind in (*js_kinds.BLOBS, *kinds.REMOTE):
        await keeps_contract(kind, can_block=can_block, url=url)
    for kind in storage_kinds.HANDLES:
        await keeps_contract(kind, can_block=can_run_sync())
    return onnxfs.environment()._asdict()


async def picked_folder_keeps_contract(js_picked):
    for kind in storage_kinds.PICKED:
        await keeps_contract(kind, can_block=onnxfs.environment().can_block, js_picked=js_picked)


async def file_system_keeps_contract(name):
    root = await getattr(storage_kinds, name)()
    for kind in (kinds.path, kinds.open_file, kinds.descriptor):
        await keeps_contract(kind, can_block=True, root=root)


async def selection_opens_as_it_is(js_picked):
    assert_weights(await onnxfs.load_weights_async(js_picked))


async def a_folders_other_files_are_out_of_reach():
    js_root = await storage_kinds.write_to_opfs(
        {"onnx/model.onnx": one_tensor("w"), "w": BIAS.tobytes()}
    )
    js_model = await storage_kinds.file_handle(js_root, "onnx/model.onnx")
    for source, files in ((js_root, None), ("onnx/model.onnx", js_root), (js_model, js_root)):
        with raises(onnxfs.MissingDataError, "'w'"):
            await onnxfs.load_weights_async(source, files=files)
    repaired = await onnxfs.load_weights_async(js_root, files={"w": BIAS.tobytes()})
    assert np.array_equal(repaired["w"], BIAS)


async def wrong_values_name_the_remedy(js_picked):
    js_file = js_kinds.js_file("model.onnx", SOUND["model.onnx"])
    for arguments, kind, remedy in (
        ({"source": js_picked}, onnxfs.FormatError, r"not one model.*'empty/model\.onnx'"),
        ({"source": js.Array.new()}, onnxfs.FormatError, r"no \.onnx"),
        ({"source": js.Response.new()}, TypeError, "Response. Give a Blob"),
        ({"source": js_file, "files": js_file}, TypeError, "files= takes"),
        ({"source": js_file, "files": [js_file, js_file]}, onnxfs.FormatError, "one name"),
        ({"source": js_file, "base": js_picked}, TypeError, "as files="),
    ):
        with raises(kind, remedy):
            await onnxfs.open_async(**arguments)


async def changed_values_are_errors():
    js_buffer = to_js(BIAS.tobytes()).buffer
    with onnxfs.open(one_tensor("w"), files={"w": js_buffer}) as model:
        js_buffer.transfer()
        with raises(onnxfs.SourceChangedError, "changed"):
            model.read()
    js_root = await storage_kinds.write_to_opfs(SOUND)
    js_handle = await js_root.getFileHandle("w.bin")
    with await onnxfs.open_async(js_root) as model:
        await js_root.removeEntry("w.bin")
        with raises(onnxfs.SourceChangedError, "w.bin"):
            await model.read_async()
    with raises(onnxfs.MissingDataError, "Pick it again"):
        await onnxfs.open_async(js_handle)


async def blob_urls_open():
    urls = {name: js.URL.createObjectURL(js_kinds.js_file(name, SOUND[name])) for name in SOUND}
    if onnxfs.environment().can_block:
        assert_weights(onnxfs.load_weights(urls["model.onnx"], files=urls))
    assert_weights(await onnxfs.load_weights_async(urls["model.onnx"], files=urls))


async def giant_opens_by_blob_urls(js_picked):
    urls = {js_file.name: js.URL.createObjectURL(js_file) for js_file in js_picked}
    (name,) = (name for name in urls if name.endswith(".onnx"))
    with await onnxfs.open_async(name, files=urls) as model:
        last = giant.PARTS[-1]
        giant.assert_part(last, await model.initializers[last].numpy_async())


async def names_need_no_file_system(name):
    """`name` leads from the page to the sound sample."""
    assert_weights(await onnxfs.load_weights_async(name, file_system=False))
    with raises(onnxfs.MissingDataError, "file_system=False"):
        await onnxfs.open_async(name)
    with storage_kinds.no_file_system() as js_touches:
        assert not onnxfs.environment().file_system
        assert_weights(await onnxfs.load_weights_async(name))
        base = name.removesuffix("model.onnx")
        assert_weights(await onnxfs.load_weights_async(SOUND["model.onnx"], base=base))
        for kind in (kinds.mounted, js_kinds.mounted_files_map):
            await keeps_contract(kind, can_block=True)
    assert not js_touches.length


async def described_weights(source):
    return described(await onnxfs.load_weights_async(source))


async def heap_growth_of_a_walk(js_picked):
    """Reads the end of the giant model tensor by tensor."""
    with await onnxfs.open_async(js_picked) as model:
        before = heap_size()
        for name in giant.PARTS[-8:]:
            giant.assert_part(name, await model.initializers[name].numpy_async())
        with raises(onnxfs.LimitError, "slices"):
            await model.initializers["whole"].numpy_async()
    return heap_size() - before


def fill_the_lower_heap():
    """Returns ballast, after which objects of every size are made above 2 GiB."""
    ballast = [np.empty(1 << 30, np.uint8) for _ in range(2)]
    for size in (1 << 20, 1 << 10, *range(496, 0, -16)):
        while id(block := bytes(size)) < 2 << 30:
            ballast.append(block)
        ballast.append(block)
    return ballast


async def works_above_2_gib(url):
    ballast = fill_the_lower_heap()
    root = await storage_kinds.memfs()
    for kind in (kinds.url, kinds.path, js_kinds.blobs, js_kinds.array_buffers):
        with Subject(kind, "async", root=root, url=url) as subject:
            weights = await subject.open("sound", onnxfs.load_weights)
        assert_weights(weights)
        assert weights["table"].ctypes.data > 2 << 30
    # Growing the heap replaces the views that were patched.
    ballast.append(np.empty(1 << 30, np.uint8))
    with await onnxfs.open_async(f"{url}sound/model.onnx?{'q' * 100}") as model:
        js_saved = await onnxfs.save_blobs_async(model)
    assert_weights(await onnxfs.load_weights_async("model.onnx", files=js_saved))
    js_buffer = JsBuffer.allocate(TABLE.nbytes)
    js_buffer[:] = TABLE.tobytes()
    assert bytes(js_buffer) == TABLE.tobytes()

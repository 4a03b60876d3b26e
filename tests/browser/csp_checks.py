"""The Python side of csp.spec.js. Like the library, it may not use `run_js`."""

import numpy as np
from pyodide.ffi import can_run_sync

import onnxfs
from tests.browser.save_checks import new_directory
from tests.io.contract import assert_weights
from tests.support.public_files import described


async def reads_and_saves(url):
    """Through a URL, the cache, Blobs and a directory. Blocking comes first, before any await."""
    if onnxfs.environment().can_block:
        assert_weights(onnxfs.load_weights(url))
    for _ in range(2):
        async with await onnxfs.open_async(url, cache=True) as model:
            assert_weights(await model.read_async())
    js_blobs = await onnxfs.save_blobs_async(url)
    js_directory = await new_directory()
    await onnxfs.save_async(url, "model.onnx", directory=js_directory)
    expected = described(await onnxfs.load_weights_async(url))
    for files in (js_blobs, js_directory):
        assert described(await onnxfs.load_weights_async("model.onnx", files=files)) == expected
    if onnxfs.environment().can_block:
        assert_weights(onnxfs.load_weights("model.onnx", files=js_blobs))
    if can_run_sync():
        onnxfs.save(url, "again.onnx", directory=js_directory)
        assert_weights(onnxfs.load_weights("again.onnx", files=js_directory))


async def classify(url, ort):
    async with await onnxfs.open_async(url) as model:
        session = await model.session_async(ort=ort)
    with session:
        feeds = {session.get_inputs()[0].name: np.ones((1, 1, 28, 28), np.float32)}
        return (await session.run_async(None, feeds))[0].ravel()


async def reads_with_a_large_heap(url):
    ballast = [np.empty(1 << 30, np.uint8) for _ in range(2)]
    # Use up the low addresses, so that new text lies above 2 GiB too.
    for size in range(16, 512, 8):
        while id(ballast[-1]) < 1 << 31 or len(ballast[-1]) != size:
            ballast.append(bytes(size))
    weights = await onnxfs.load_weights_async(url)
    assert_weights(weights)
    del ballast

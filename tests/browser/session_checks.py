"""The Python side of session.spec.js."""

import gc
from urllib.parse import urljoin

import js
import numpy as np
import pyodide_js
from pyodide.code import run_js
from pyodide.ffi import create_once_callable

import onnxfs
from onnxfs._runtime.web import start
from tests.runtime.minilm import FEEDS
from tests.runtime.spy import spy_on
from tests.support.resources import heap_size, held_js_values

DIGIT = np.linspace(0, 1, 28 * 28, dtype=np.float32).reshape(1, 1, 28, 28)
MNIST_FILES = "mnist.onnx", "mnist.onnx.data"
SCRIPT = b"import os\n\ndef main():\n    for name in os.listdir('.'):\n        print(name)\n"
TABLE = b"name,age,city\n" + b"".join(b"person%d,%d,Paris\n" % (n, 20 + n) for n in range(9))


def digit_feeds(session):
    return {session.get_inputs()[0].name: DIGIT}


async def embed(url, ort):
    """MiniLM's output, and by how much Python's heap grew on the way to it."""
    before = heap_size()
    async with await onnxfs.open_async(url) as model, await model.session_async(ort=ort) as session:
        (output,) = await session.run_async(None, FEEDS)
    return {"output": output.ravel(), "growth": heap_size() - before}


async def classify(url, *, blocking=False, **arguments):
    async with await onnxfs.open_async(url) as model:
        session = await model.session_async(**arguments)
    with session:
        feeds = digit_feeds(session)
        outputs = session.run(None, feeds) if blocking else await session.run_async(None, feeds)
    return outputs[0].ravel()


async def classify_in_a_handler(url, ort):
    """Makes a session and runs it where nothing can wait, once the runtime has started."""
    await onnxfs.install_onnxruntime_async(ort)
    files = {name: await onnxfs.read_bytes_async(urljoin(url, name)) for name in MNIST_FILES}
    results = []

    def handler(_event):
        with onnxfs.open(files["mnist.onnx"], files=files) as model, model.session() as session:
            results.extend(session.run(None, digit_feeds(session))[0].ravel())

    js_target = js.EventTarget.new()
    js_target.addEventListener("go", create_once_callable(handler))
    js_target.dispatchEvent(js.Event.new("go"))
    return np.array(results)


async def classify_cached(url, **arguments):
    with await onnxfs.load_session_async(url, cache=True, **arguments) as session:
        return (await session.run_async(None, digit_feeds(session)))[0].ravel()


def threads():
    return start._started[None].store.js_store.wasm.numThreads


async def identify(wheel, ort=None):
    """What magika, installed as anyone would install it, makes of two files."""
    await onnxfs.install_onnxruntime_async(ort)
    await pyodide_js.loadPackage("micropip")
    import micropip

    await micropip.install(wheel)
    from magika import Magika

    magika = Magika()
    results = map(magika.identify_bytes, (SCRIPT, TABLE))
    return [[str(result.output.label), result.score] for result in results]


async def embed_blob(url, ort):
    """MiniLM's output, and the longest read of a Blob that the runtime made."""
    js_blob = await (await js.fetch(url)).blob()
    js_longest_read = run_js("""{
      let longest = 0;
      const { arrayBuffer } = Blob.prototype;
      Blob.prototype.arrayBuffer = function () {
        longest = Math.max(longest, this.size);
        return arrayBuffer.call(this);
      };
      () => ((Blob.prototype.arrayBuffer = arrayBuffer), longest);
    }""")
    return await embed(js_blob, ort) | {"longestRead": js_longest_read()}


async def leaks(url, ort):
    """What fifty sessions and a thousand runs leave behind."""
    spy = spy_on(await run_js("(url) => import(url)")(ort))
    model = await onnxfs.open_async(url)

    async def usage(sessions):
        for _ in range(sessions):
            with await model.session_async(ort=spy) as session:
                for _ in range(20):
                    await session.run_async(None, digit_feeds(session))
        await js.Promise.new(lambda resolve, _: js.setTimeout(resolve, 10))
        gc.collect()
        return np.array([held_js_values(), len(gc.get_objects()), heap_size()])

    await usage(2)
    before = await usage(2)
    proxies, objects, heap = await usage(50) - before
    return {"sessions": spy.live, "proxies": proxies, "objects": objects, "heap": heap}

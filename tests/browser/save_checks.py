"""Python bodies of save.spec.js."""

import asyncio
import os
from itertools import count

import js
import numpy as np
from pyodide.ffi import to_js

import onnxfs
from onnxfs._save.browser_destination import HandleDestination
from tests.support.public_files import describe, described
from tests.support.resources import heap_size


async def new_directory():
    js_root = await js.navigator.storage.getDirectory()
    return await js_root.getDirectoryHandle(os.urandom(8).hex(), create=True)


async def listing(js_directory):
    return sorted([name async for name in js_directory.keys()])  # noqa: SIM118


async def weights(files):
    return described(await onnxfs.load_weights_async("model.onnx", files=files))


async def save_from_url(site, into):
    js_directory = await new_directory()
    async with await onnxfs.open_async(site.url("model.onnx")) as model:
        before = heap_size()
        if into == "blobs":
            files = names = await onnxfs.save_blobs_async(model)
        else:
            files = js_directory
            names = await onnxfs.save_async(model, "model.onnx", directory=js_directory)
        growth = heap_size() - before
    return {"names": list(names), "growth": growth, "weights": await weights(files)}


async def zero_in_place(js_directory, **options):
    """Save the model in a directory over itself, with its largest weight zeroed."""
    async with await onnxfs.open_async("model.onnx", files=js_directory) as model:
        tensor = max(model.initializers.values(), key=lambda tensor: tensor.nbytes)
        zeros = np.zeros(tensor.shape, tensor.dtype)
        await onnxfs.save_async(
            model, "model.onnx", directory=js_directory, replace={tensor.name: zeros}, **options
        )
        try:
            await model.read_async()
        except onnxfs.SourceChangedError:
            return {tensor.name: describe(zeros)}
    raise AssertionError("The snapshot of a replaced file was read.")


async def save_over_itself(url):
    js_directory = await new_directory()
    await onnxfs.save_async(url, "model.onnx", directory=js_directory, max_shard_size=2000)
    expected = await weights(js_directory)
    listings = [await listing(js_directory)]
    for options in ({}, {}, {"embed": True}):
        expected |= await zero_in_place(js_directory, **options)
        assert await weights(js_directory) == expected
        listings.append(await listing(js_directory))
    return listings


async def cancel_at_every_step(url):
    """For each step of a save, whether cancelling there left the new model."""
    js_directory = await new_directory()
    source = await onnxfs.open_async(url)
    await onnxfs.save_async(source, "model.onnx", directory=js_directory)
    old = await weights(js_directory)
    new = old | await zero_in_place(js_directory)
    original, outcomes = HandleDestination._call, []
    for step in count():
        await onnxfs.save_async(source, "model.onnx", directory=js_directory)
        assert await listing(js_directory) == ["model.onnx", "model.onnx.data"]
        task, steps = asyncio.ensure_future(zero_in_place(js_directory)), count(-step)

        def cancelling(*args, task=task, steps=steps):
            if not next(steps):
                asyncio.get_running_loop().call_soon(task.cancel)
            return original(*args)

        HandleDestination._call = cancelling
        await asyncio.gather(task, return_exceptions=True)
        HandleDestination._call = original
        await js.navigator.locks.request(await held_lock(), js.Object)
        found = await weights(js_directory)
        assert found in (old, new)
        outcomes.append(found == new)
        if not task.cancelled():
            task.result()
            return outcomes
    return None


async def held_lock():
    return next((js_lock.name for js_lock in (await js.navigator.locks.query()).held), "none")


async def save_at_once(url):
    js_directory = await new_directory()
    saves = (onnxfs.save_async(url, "model.onnx", directory=js_directory) for _ in range(3))
    await asyncio.gather(*saves)
    return await listing(js_directory)


async def save_beside_others(url):
    """What a folder holds once a model in it, and then one above it, has shared a model's data."""
    js_parent = await new_directory()
    js_directory = await js_parent.getDirectoryHandle("sub", create=True)

    async def save(name, **options):
        await onnxfs.save_async(url, name, directory=js_directory, **options)

    async def copy(name, js_folder, new_name, edit=bytes):
        js_file = await (await js_directory.getFileHandle(name)).getFile()
        js_writable = await (await js_folder.getFileHandle(new_name, create=True)).createWritable()
        await js_writable.write(to_js(edit((await js_file.arrayBuffer()).to_bytes())))
        await js_writable.close()

    await save("m.onnx")
    await save("model.onnx")
    await copy("model.onnx", js_directory, "baseline.pb")
    # A location of the same length leaves the rest of the file valid.
    await copy("model.onnx", js_parent, "top", lambda model: model.replace(b"model.o", b"sub/m.o"))
    await save("model.onnx")
    await save("m.onnx", embed=True)
    return await listing(js_directory)


async def fill_the_quota(small, large):
    js_directory = await new_directory()
    await onnxfs.save_async(small, "model.onnx", directory=js_directory)
    before = await weights(js_directory)
    try:
        await onnxfs.save_async(large, "model.onnx", directory=js_directory)
    except OSError as error:
        assert await weights(js_directory) == before
        return [os.strerror(error.errno), await listing(js_directory)]
    return None


async def save_to_memory_file_system(url):
    await onnxfs.save_async(url, "/tmp/saved/model.onnx")
    onnxfs.save("/tmp/saved/model.onnx", "/tmp/saved/model.onnx")
    saved, original = (
        onnxfs.load_weights("/tmp/saved/model.onnx"),
        await onnxfs.load_weights_async(url),
    )
    assert all(np.array_equal(saved[name], array) for name, array in original.items())
    return sorted(os.listdir("/tmp/saved"))  # noqa: PTH208

"""The kinds of source that JavaScript holds, in Node and in browsers alike."""

import js
import pyodide_js
from pyodide.ffi import to_js

from tests.io.kinds import each_file
from tests.io.samples import SAMPLES


def js_file(name, content):
    return js.File.new(to_js([content]), name)


def js_map(entries):
    return js.Map.new(to_js([list(entry) for entry in entries.items()]))


def blobs(_, sample):
    arguments = each_file(sample, lambda _, content: js.Blob.new(to_js([content])))
    return arguments | {"files": js_map(arguments["files"])}


def array_of_files(_, sample):
    return {"source": to_js([js_file(*entry) for entry in SAMPLES[sample].items()])}


def list_of_files(_, sample):
    return {"source": [js_file(*entry) for entry in SAMPLES[sample].items()]}


def array_buffers(_, sample):
    arguments = each_file(sample, lambda _, content: to_js(content).buffer)
    return arguments | {"files": js.Object.fromEntries(js_map(arguments["files"]))}


def parts_of_typed_arrays(_, sample):
    return each_file(sample, lambda _, content: to_js(b"head" + content + b"!").subarray(4, -1))


def mounted_files_map(subject, sample):
    files = {f"./{name}": to_js(content) for name, content in SAMPLES[sample].items()}
    pyodide_js._module.MountedFiles = js_map(files)
    subject.callback(js.Reflect.deleteProperty, pyodide_js._module, "MountedFiles")
    return {"source": "model.onnx"}


BLOBS = [blobs, array_of_files, list_of_files]
ARRAYS = [array_buffers, parts_of_typed_arrays, mounted_files_map]

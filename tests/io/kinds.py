"""The kinds of source that every runtime has. Each gives the arguments that open a sample."""

import io
import os
import zipfile
from pathlib import Path

import onnxfs
from tests.io.samples import SAMPLES


def each_file(sample, convert):
    """The model as `source`, and the other files as `files`."""
    files = {name: convert(name, content) for name, content in SAMPLES[sample].items()}
    return {"source": files.pop("model.onnx"), "files": files}


def path(subject, sample):
    return {"source": Path(subject.root, sample, "model.onnx")}


def file_url(subject, sample):
    return {"source": path(subject, sample)["source"].as_uri()}


def open_file(subject, sample):
    return {"source": subject.enter_context(path(subject, sample)["source"].open("rb"))}


def descriptor(subject, sample):
    def opened(name, _):
        number = os.open(Path(subject.root, sample, name), os.O_RDONLY)
        subject.callback(os.close, number)
        return number

    return each_file(sample, opened)


def bytes_with_base(subject, sample):
    return {"source": SAMPLES[sample]["model.onnx"], "base": Path(subject.root, sample)}


def buffers(_, sample):
    return each_file(sample, lambda _, content: bytearray(content))


def zip_members(subject, sample):
    archive = subject.enter_context(zipfile.ZipFile(io.BytesIO(), "a", zipfile.ZIP_DEFLATED))
    for name, content in SAMPLES[sample].items():
        archive.writestr(name, content)
    return each_file(sample, lambda name, _: subject.enter_context(archive.open(name)))


def mounted(subject, sample):
    folder = f"mounted-{os.urandom(4).hex()}"
    for name, content in SAMPLES[sample].items():
        onnxfs.mount(f"{folder}/{name}", content)
        subject.callback(onnxfs.unmount, f"{folder}/{name}")
    return {"source": f"{folder}/model.onnx"}


def url(subject, sample):
    return {"source": f"{subject.url}{sample}/model.onnx"}


def bytes_with_base_url(subject, sample):
    return {"source": SAMPLES[sample]["model.onnx"], "base": subject.url + sample}


LOCAL = [path, file_url, open_file, descriptor, bytes_with_base, buffers, zip_members, mounted]
REMOTE = [url, bytes_with_base_url]

"""A file's date shows that it is newer than its model, unless the host's dates mean nothing."""

import asyncio
import os
import time
from email.utils import formatdate

import pytest

import onnxfs
from onnxfs._io.remote.http.dates import Dates
from tests.io.remote.hosts import load
from tests.io.remote.models import assert_same, publish, weights
from tests.support.runtime import run_async

pytestmark = pytest.mark.filterwarnings("ignore:The host of")


def next_second():
    run_async(asyncio.sleep(1.02 - time.time() % 1))


def date(path, seconds_ahead=0):
    os.utime(path, (time.time() + seconds_ahead,) * 2)


@pytest.mark.parametrize("host", [{}, {"etag": None}, {"ignore_range": True}], ids=str)
def test_data_that_is_uploaded_ahead_of_its_model(serve, tmp_path, external, host):
    url = serve(tmp_path, **host).url("model.onnx")
    date(tmp_path / "model.onnx")
    with onnxfs.open(url) as model:
        next_second()
        newer = publish(tmp_path, weights(1), "model.data", keep_model=True)
        date(tmp_path / "model.data")
        with pytest.raises(onnxfs.SourceChangedError, match="after the model was opened"):
            model.read()
    load(url, newer)


@pytest.mark.parametrize("host", [{}, {"etag": None}, {"redirect": "signed"}], ids=str)
def test_a_host_that_dates_everything_now(serve, tmp_path, external, host):
    with onnxfs.open(serve(tmp_path, dated_now=True, **host).url("model.onnx")) as model:
        next_second()
        assert_same(model.read(), external)


def test_only_the_data_files_host_dates_everything_now(serve, tmp_path, external):
    base = serve(tmp_path, dated_now=True).url()
    with onnxfs.open(serve(tmp_path).url("model.onnx"), base=base) as model:
        run_async(asyncio.sleep(1.2))
        assert_same(model.read(), external)


def test_files_from_a_machine_whose_clock_is_ahead(serve, tmp_path, external):
    for file in tmp_path.iterdir():
        date(file, 3600)
    load(serve(tmp_path).url("model.onnx"), external)


def test_a_new_version_within_the_second_of_the_first(serve, tmp_path, single):
    site = serve(tmp_path, etag=None)
    next_second()
    date(tmp_path / "model.onnx")
    with onnxfs.open(site.url("model.onnx")) as model:
        publish(tmp_path, weights(1))
        date(tmp_path / "model.onnx")
        with pytest.raises(onnxfs.SourceChangedError):
            model.read()


def dates(host, modified, sent, *, received, age=0):
    headers = {"age": str(age), "last-modified": formatdate(modified, usegmt=True)}
    if sent is not None:
        headers["date"] = formatdate(sent, usegmt=True)
    found = Dates(host, headers.get)
    found.received = received
    return found


@pytest.mark.parametrize(
    ("data", "is_newer"),
    [
        (dates("a", 1001, 1060, received=60), True),
        (dates("a", 1000, 1060, received=60), False),
        (dates("a", 1030, None, received=60), False),
        (dates("a", 1030, 1060, received=60, age=500), False),
        (dates("fast clock", 4990, 5060, received=60), False),
        (dates("fast clock", 5030, 5060, received=60), True),
        (dates("slow clock", 530, 560, received=60), True),
    ],
)
def test_a_date_is_compared_with_its_own_hosts_clock(data, is_newer):
    assert data.is_modified_after(dates("a", 100, 1000, received=0)) == is_newer

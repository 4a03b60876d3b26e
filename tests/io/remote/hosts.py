"""Hosts that must work, and the ways to read from them. The browser tests share these."""

import warnings

import numpy as np

import onnxfs
from tests.io.remote.models import assert_same

WITH_RANGES = {
    "plain": {},
    "weak ETag": {"etag": "weak"},
    "no validators": {"etag": None, "last_modified": False},
    "no HEAD": {"refuse_head": True},
    "chunked": {"chunked": True},
    "no length": {"headers": {"Content-Length": None}},
    "capped ranges": {"max_range": 200_000},
    "gzip on request": {"gzip": "negotiated"},
    "relative redirect": {"redirect": "relative"},
    "signed redirect": {"redirect": "signed"},
    "link for one range": {"redirect": "signed", "signed_one_range": True},
    "link for two uses": {"redirect": "signed", "signed_uses": 2},
    "cut before headers": {"cut": {"times": 2}},
    "cut every 100 kB": {"cut": {"after": 100_000, "times": None}},
    "busy": {"fail": {"status": 503, "times": 2, "skip": 1}},
    "origin unreachable": {"fail": {"status": 522, "times": 2, "skip": 1}},
    "one stray 416": {"fail": {"status": 416, "skip": 1}},
}
WITHOUT_RANGES = {
    "Range ignored": {"ignore_range": True},
    "Range ignored, chunked": {"ignore_range": True, "chunked": True},
    "Range ignored, cut": {"ignore_range": True, "cut": {"after": 1_500_000}},
    "gzip whole": {"gzip": "whole"},
    "gzip ranges": {"gzip": "ranges"},
}


def open_and_read(url, expected, **options):
    with onnxfs.open(url, **options) as model:
        assert np.array_equal(model.initializers["table"][700:703], expected["table"][700:703])
        assert_same(model.read(), expected)


async def open_and_read_async(url, expected, **options):
    async with await onnxfs.open_async(url, **options) as model:
        rows = await model.initializers["table"].numpy_async(slice(700, 703))
        assert np.array_equal(rows, expected["table"][700:703])
        assert_same(await model.read_async(), expected)


def load(url, expected, **options):
    assert_same(onnxfs.load_weights(url, **options), expected)


async def load_async(url, expected, **options):
    assert_same(await onnxfs.load_weights_async(url, **options), expected)


def recorded_warnings():
    return warnings.catch_warnings(record=True, action="always", category=RuntimeWarning)


def redirect(target):
    """The fault that sends every request for `latest.onnx` to `target`."""
    return {"status": 302, "headers": {"Location": target}, "path": "latest.onnx", "times": None}

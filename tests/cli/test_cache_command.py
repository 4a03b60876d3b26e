import json
from argparse import ArgumentParser

import pytest

from onnxfs._cli import cache
from onnxfs._cli.terminal import Bar, UsageError
from tests.io.remote.models import publish, weights


@pytest.fixture
def command(tmp_path):
    def run(*words):
        parser = ArgumentParser()
        parser.set_defaults(base=None, header=[])
        cache.add_arguments(parser)
        arguments = parser.parse_intermixed_args([*words, "--folder", str(tmp_path / "cache")])
        report = cache.cache(arguments, Bar(visible=False))
        return json.loads(json.dumps(report.data)), list(report.lines)

    return run


def test_filling_listing_and_clearing(command, serve, tmp_path):
    for name in "ab":
        publish(tmp_path / name, weights(), "model.data")
    site = serve(tmp_path)
    first, second = site.url("a/model.onnx"), site.url("b/model.onnx")
    command("prefetch", first, f"{second}?token=secret")
    data, lines = command()
    assert {model["source"]: model["files"] for model in data} == {
        first: ["model.data"],
        second: ["model.data"],
    }
    assert [line.split()[2] for line in lines[1:]] == ["whole", "whole"]
    assert [model["source"] for model in command("clear", first)[0]] == [second]
    assert command("clear") == ([], ["The cache is empty."])


@pytest.mark.parametrize("words", ["prefetch", "prefetch model.onnx", "clear a", "list hf://a/b/c"])
def test_what_makes_no_sense(command, words):
    with pytest.raises(UsageError):
        command(*words.split())

import json

import pytest

from tests.io.remote.models import publish, weights


@pytest.fixture
def command(cli):
    return lambda *words: json.loads(cli("cache", *words, "--folder", "cache", "--json").out)


def test_filling_listing_and_clearing(cli, command, serve, tmp_path):
    for name in "ab":
        publish(tmp_path / name, weights(), "model.data")
    site = serve(tmp_path)
    first, second = site.url("a/model.onnx"), site.url("b/model.onnx")
    command("prefetch", first, f"{second}?token=secret")
    data, lines = command(), cli("cache", "--folder", "cache").out.splitlines()
    assert {model["source"]: model["files"] for model in data} == {
        first: ["model.data"],
        second: ["model.data"],
    }
    assert [line.split()[2] for line in lines[1:]] == ["whole", "whole"]
    assert [model["source"] for model in command("clear", first)] == [second]
    assert command("clear") == []


@pytest.mark.parametrize("words", ["prefetch", "prefetch model.onnx", "clear a", "list hf://a/b/c"])
def test_what_makes_no_sense(cli, words):
    cli("cache", *words.split(), "--folder", "cache", code=2)

from html.parser import HTMLParser

import numpy as np
import pytest

import onnxfs
from tests.support.models import model_named, model_of, write_model

MARKUP = "\"'></code><script>alert(1)</script><img src=x onerror=alert(1)>&amp;"


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += f"{data} "


def opened(proto):
    return onnxfs.open(proto.SerializeToString())


def test_names_stay_text():
    word = "x" * len(MARKUP)
    hostile, plain = opened(model_named(MARKUP)), opened(model_named(word))
    for shown, twin in ((hostile, plain), (hostile.tensors[MARKUP], plain.tensors[word])):
        assert Page(shown).tags == Page(twin).tags
        assert Page(shown).text == Page(twin).text.replace(word, MARKUP)


def test_displays_do_no_io_and_show_no_token(tmp_path, serve):
    write_model(tmp_path, {"w": np.ones((300, 400), np.float32)}, external=True)
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx?token=secret")) as model:
        site.reset()
        tensor = model.tensors["w"]
        texts = Page(model).text, Page(tensor).text
        assert "secret" not in f"{texts}{model!r}{tensor!r}"
    assert site.requests == []
    for text in texts:
        assert all(fact in text for fact in ("float32", "[300, 400]", "480.0 kB", "model.data"))


def test_huge_model_shows_its_largest_tensors():
    tensors = {f"w{index}": np.ones(1, np.int8) for index in range(20_000)}
    proto = model_of({**tensors, "largest": np.ones(9)})
    proto.metadata_props.add(key="vocabulary", value="x" * 1_000_000)
    html = opened(proto)._repr_html_()
    assert len(html) < 120_000
    assert ">largest<" in html
    assert "The largest 100 of 20,001." in html


@pytest.mark.parametrize(
    ("values", "bars"), [([-1.0, 1, 1, np.nan], 2), ([0.0], 1), ([np.inf], 0), ([], 0)]
)
def test_summary_draws_finite_values(values, bars):
    page = Page(opened(model_of({"w": np.array(values)})).tensors["w"].summary())
    assert page.tags.count("rect") == bars
    assert ("img" in page.tags) == ("Mean" in page.text) == bool(bars)


def test_summary_tells_close_values_apart():
    page = Page(opened(model_of({"w": np.float32([12345.25, 12345.4])})).tensors["w"].summary())
    assert "12345.25" in page.text
    assert "12345.4" in page.text

"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxfs
from tests.docs.decoder import decoder, logits_of
from tests.docs.examples import blocks, run_blocks
from tests.support.runtime import IN_PYODIDE, run_async
from tools.sample_model import sample_model

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
NATIVE_ONLY = {"distributed.md"}
WITH_EXAMPLES = [
    name
    for name, page in PAGES.items()
    if name != "README.md" and blocks(page.read_text()) and not (IN_PYODIDE and name in NATIVE_ONLY)
]


@pytest.fixture(autouse=True)
def beside_the_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(sample_model(), "model.onnx", save_as_external_data=True, location="model.onnx.data")
    onnx.save(decoder(), "decoder.onnx")


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_python_examples(name):
    namespace = run_async(run_blocks(blocks(PAGES[name].read_text())))
    assert namespace["onnxfs"] is onnxfs


def test_the_recipes_give_right_answers():
    namespace = run_async(run_blocks(blocks(PAGES["recipes.md"].read_text())))
    prompt, generated = [1, 17, 42], namespace["generated"]
    assert len(set(generated)) > 5
    with onnxfs.load_session("decoder.onnx") as session:
        likeliest = logits_of(session, prompt + generated).argmax(axis=1).tolist()
    assert generated == likeliest[len(prompt) - 1 : -1]

    weights = onnxfs.load_weights("model.onnx")
    odds = np.exp(
        namespace["activations"]["hidden"] @ weights["head.weight"] + weights["head.bias"]
    )
    with onnxfs.load_session("model.onnx") as session:
        (scores,) = session.run(None, {"image": namespace["image"]})
    np.testing.assert_allclose(odds / odds.sum(), scores, rtol=1e-4)


def test_the_readme_example(find_real_model, serve, monkeypatch):
    directory = find_real_model("minilm").directory
    Path("hub").mkdir()
    Path("hub/onnx").symlink_to(directory)
    site = serve(Path("hub").absolute(), hub="Xenova/all-MiniLM-L6-v2", redirect="by-size")
    monkeypatch.setenv("HF_ENDPOINT", site.origin)
    namespace = run_async(run_blocks(blocks(PAGES["README.md"].read_text())))
    assert namespace["rows"].shape == (10, 384)
    assert onnxfs.load_weights("minilm/model.onnx").keys() == namespace["model"].initializers.keys()


@pytest.mark.native
def test_command_line_examples():
    page = PAGES["cli.md"].read_text()
    command, shown = re.search(r"```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL).groups()
    commands = [command, *re.findall(r"^onnxfs [^>#\n]*", page, re.MULTILINE)]
    outputs = [subprocess.check_output([sys.executable, "-m", *shlex.split(c)]) for c in commands]
    assert outputs[0].decode() == shown


@pytest.mark.native
@pytest.mark.parametrize("name", PAGES)
def test_links(name):
    page = PAGES[name]
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES.values())
    functions = [name for name in onnxfs.__all__ if name.islower() and "_async" not in name]
    members = [
        name for kind in (onnxfs.Model, onnxfs.Tensor, onnxfs.Session) for name in vars(kind)
    ]
    public = [name for name in members if name[0] != "_" and "_async" not in name]
    assert [name for name in (*functions, *public) if not re.search(rf"[`.]{name}\b", manual)] == []

"""Names and tokens are read as Hugging Face's own client reads them."""

import os
import subprocess
import sys
from urllib.parse import quote

import pytest
from huggingface_hub import hf_hub_url
from huggingface_hub.errors import HfUriError
from huggingface_hub.utils import parse_hf_uri

import onnxfs
from onnxfs._io.remote.http.address import Address

HUB = "https://huggingface.co"
PREFIXES = ["", "models/", "datasets/", "spaces/", "kernels/", "buckets/", "model/", "dataset/"]
REVISIONS = ["", "@", "@v1.0", "@refs/pr/3", "@refs/pr/x", "@refs/convert/onnx", "@a%2Fb", "@é"]
PATHS = ["", "/", "/m.onnx", "/onnx/a b@2#é.onnx", "/resolve/m.onnx", "/a//m.onnx"]


def expected_url(name):
    """None for what is not the name of a file."""
    try:
        uri = parse_hf_uri(name)
    except HfUriError:
        return None
    if not uri.path_in_repo:
        return None
    if uri.is_bucket:
        return f"{HUB}/buckets/{uri.id}/resolve/{quote(uri.path_in_repo)}"
    options = {"repo_type": uri.type, "revision": uri.revision, "endpoint": HUB}
    return hf_hub_url(uri.id, uri.path_in_repo, **options)


def our_url(name):
    try:
        return Address.parse(name).url
    except onnxfs.TransportError:
        return None


@pytest.mark.parametrize("prefix", PREFIXES)
def test_names(prefix):
    names = [
        f"hf://{prefix}{repository}{revision}{path}"
        for repository in ("owner/repo", "owner/datasets", "alone")
        for revision in REVISIONS
        for path in PATHS
        # The client refuses these as repositories' names, which is left to the Hub here.
        if repository != "alone" or path in ("", "/m.onnx", "/resolve/m.onnx")
    ]
    assert {name: our_url(name) for name in names} == {name: expected_url(name) for name in names}


@pytest.mark.parametrize(
    "page",
    [
        "models/owner/repo/blob/main/m.onnx",
        "kernels/owner/repo/blob/v1/m.onnx",
        "datasets/owner/repo/blame/main/m.onnx",
        "spaces/owner/repo/raw/main/blob/m.onnx",
        "buckets/owner/name/tree/onnx/m.onnx",
    ],
)
def test_pages(page):
    assert Address.parse(f"https://hf.co/{page}").url == expected_url(f"https://hf.co/{page}")


@pytest.mark.parametrize(
    ("settings", "token"),
    [
        ({}, "home"),
        ({"XDG_CACHE_HOME": "~/xdg"}, "xdg"),
        ({"XDG_CACHE_HOME": "~/xdg", "HF_HOME": "$HOME/hf"}, "hf"),
        ({"HF_HOME": "~/hf", "HF_TOKEN_PATH": "~/xdg/huggingface/token"}, "xdg"),
        ({"HF_HOME": "~/absent"}, None),
        ({"HUGGING_FACE_HUB_TOKEN": "old"}, "old"),
        ({"HUGGING_FACE_HUB_TOKEN": "old", "HF_TOKEN": " new\n"}, "new"),
        ({"HF_TOKEN": "new", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "yes"}, None),
        ({"HF_TOKEN": "", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "0"}, "home"),
    ],
)
def test_tokens(tmp_path, monkeypatch, settings, token):
    folders = {"home": ".cache/huggingface", "xdg": "xdg/huggingface", "hf": "hf"}
    for name, folder in folders.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "token").write_text(f"{name}\n")
    for name in os.environ:
        if name.startswith(("HF_", "XDG_")):
            monkeypatch.delenv(name)
    for name, value in {"HOME": str(tmp_path), **settings}.items():
        monkeypatch.setenv(name, value)
    # The client reads its settings once, on import.
    ask = "from huggingface_hub.utils import get_token_to_send as get; print(get(None))"
    assert subprocess.check_output([sys.executable, "-c", ask], text=True) == f"{token}\n"
    assert Address(HUB, "/").authorization() == (f"Bearer {token}" if token else "")

"""URLs as people paste them, and where their secrets may go."""

import traceback
from urllib.parse import unquote

import pytest

import onnxfs
from tests.io.remote.hosts import load, open_and_read, redirect
from tests.io.remote.models import publish, random_weights, weights

SECRET = "hunter2"


@pytest.fixture
def small(tmp_path):
    return publish(tmp_path, random_weights({"w": (10,)}), "model.data")


@pytest.mark.parametrize(
    "pasted",
    [
        "{origin}/my models/é+1/model.onnx",
        "{origin}/my%20models/%C3%A9%2B1/model.onnx",
        "  {origin}/my models/é+1/model.onnx\n",
        '"{origin}/my models/é+1/model.onnx"',
        "<{origin}/my models/é+1/model.onnx>",
        "{origin}/my models/é+1/model.onnx?download=true#top",
        "{upper}/my models/é+1/model.onnx",
    ],
)
def test_a_pasted_url(serve, tmp_path, pasted):
    expected = publish(tmp_path / "my models" / "é+1", random_weights({"w": (10,)}), "model.data")
    origin = serve(tmp_path).origin
    load(pasted.format(origin=origin, upper=origin.upper()), expected)


@pytest.mark.parametrize("url", ["https://", "http://a b/m.onnx", "http://[::1/m", "http://a:b/m"])
def test_a_malformed_url(url):
    with pytest.raises(onnxfs.TransportError, match="not a valid"):
        onnxfs.open(url)


def test_a_web_page_in_place_of_the_model(serve, tmp_path):
    (tmp_path / "model.onnx").write_text("<!DOCTYPE html><html>Sign in</html>")
    with pytest.raises(onnxfs.FormatError, match=r"(?i)html|page"):
        onnxfs.open(serve(tmp_path).url("model.onnx"))


@pytest.mark.parametrize("name", ["a?b=c", "a#b", "50%", "a%20b", "a b;c", "é"])
def test_a_location_is_a_file_name(serve, tmp_path, name):
    expected = publish(tmp_path, random_weights({"w": (10,)}), name)
    site = serve(tmp_path)
    load(site.url("model.onnx"), expected)
    assert (unquote(site.requests[1].path), site.requests[1].query) == (f"/{name}", "")


@pytest.mark.parametrize(
    "location",
    ["../x", "%2e%2e/x", "a/%2E%2E%2f..%2fx", "..;/x", "..\\x/y", "/{host}/x", "{url}/x"],
)
def test_a_location_cannot_leave_the_directory(serve, tmp_path, location):
    site = serve(tmp_path)
    other = site.other_origin
    location = location.format(host=other.removeprefix("http:/"), url=other)
    publish(tmp_path / "model", random_weights({"w": (10,)}), location)
    with pytest.raises(onnxfs.ContainmentError):
        onnxfs.load_weights(site.url("model/model.onnx"))
    assert {request.path for request in site.requests} == {"/model/model.onnx"}


def test_headers_stay_with_the_origin(serve, tmp_path, external):
    site = serve(tmp_path, token=SECRET, redirect="by-size")
    headers = {"Authorization": f"Bearer {SECRET}", "X-Api-Key": SECRET}
    open_and_read(site.url("model.onnx"), external, headers=headers)
    seen = {(request.origin, SECRET in str(request.headers)) for request in site.requests}
    assert seen == {(site.origin, True), (site.other_origin, False)}


def test_headers_do_not_go_to_a_base_elsewhere(serve, tmp_path, small):
    site = serve(tmp_path)
    load(site.url("model.onnx"), small, base=site.other_url(), headers={"X-Api-Key": SECRET})
    seen = {(request.path, "x-api-key" in request.headers) for request in site.requests}
    assert seen == {("/model.onnx", True), ("/model.data", False)}


def test_a_login_in_the_url(serve, tmp_path, small):
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx").replace("//", f"//me:{SECRET}@")) as model:
        model.read()
        assert SECRET not in model.source + repr(model)
    assert {r.headers["authorization"] for r in site.requests} == {"Basic bWU6aHVudGVyMg=="}


def test_a_signature_goes_to_siblings_only_from_base(serve, tmp_path, small):
    site = serve(tmp_path, query=f"sig={SECRET}")
    url = site.url(f"model.onnx?sig={SECRET}")
    with pytest.raises(onnxfs.TransportError, match="base="):
        onnxfs.load_weights(url)
    assert [request.query for request in site.requests if request.path == "/model.data"] == [""]
    load(url, small, base=site.url(f"?sig={SECRET}"))


@pytest.mark.parametrize(
    ("behaviour", "headers"),
    [
        ({"fail": {"status": 404}}, {}),
        ({"fail": {"status": 503, "times": None}}, {}),
        ({"cut": {"times": None}}, {}),
        ({"cut": {"after": 0, "times": None}}, {}),
        ({"redirect": "loop"}, {}),
        ({"shift_range": 1}, {}),
        ({}, {"Authorization": f"Bearer {SECRET}\nX: y"}),
    ],
)
def test_an_error_holds_no_secret(serve, tmp_path, small, behaviour, headers):
    url = serve(tmp_path, **behaviour).url(f"model.onnx?sig={SECRET}")
    with pytest.raises(onnxfs.Error) as caught:
        onnxfs.open(url, headers=headers)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.fixture
def hub(serve, tmp_path, monkeypatch):
    revisions = {"main": "a" * 40, "v1": "b" * 40, "refs/pr/3": "b" * 40}
    site = serve(tmp_path, hub="owner/repo", redirect="by-size", revisions=revisions)
    monkeypatch.setenv("HF_ENDPOINT", f"{site.origin}/")
    return site


@pytest.mark.parametrize(
    ("name", "commit"),
    [
        ("hf://owner/repo/onnx/model.onnx", "a"),
        ("hf://owner/repo@v1/onnx/model.onnx", "b"),
        ("hf://owner/repo@refs/pr/3/onnx/model.onnx", "b"),
        (f"hf://owner/repo@{'b' * 40}/onnx/model.onnx", "b"),
        ("{hub}/owner/repo/blob/main/onnx/model.onnx", "a"),
        ("{hub}/owner/repo/blob/refs%2Fpr%2F3/onnx/model.onnx", "b"),
        ("{hub}/owner/repo/resolve/v1/onnx/model.onnx?download=true", "b"),
    ],
)
def test_a_name_on_the_hub(hub, tmp_path, name, commit):
    versions = {
        letter: publish(tmp_path / (letter * 40) / "onnx", random_weights({"w": (9,)}, n), "w.data")
        for n, letter in enumerate("ab")
    }
    load(name.format(hub=hub.origin), versions[commit])


def test_a_link_to_the_hub_goes_to_the_endpoint(hub):
    from onnxfs._io.remote.http.address import Address

    address = Address.parse("https://huggingface.co/owner/repo/blob/main/model.onnx")
    assert address.url == hub.url("owner/repo/resolve/main/model.onnx")


@pytest.mark.parametrize("variable", ["HF_TOKEN", "HF_TOKEN_PATH"])
def test_the_token_goes_to_the_hub_alone(hub, serve, tmp_path, monkeypatch, variable):
    expected = publish(tmp_path, weights(), "model.data")
    hub.configure(token=SECRET)
    with pytest.raises(onnxfs.TransportError, match="HF_TOKEN"):
        onnxfs.open("hf://owner/repo/model.onnx")
    (saved := tmp_path / "token").write_text(f"{SECRET}\n")
    monkeypatch.setenv(variable, saved.read_text() if variable == "HF_TOKEN" else str(saved))
    open_and_read("hf://owner/repo/model.onnx", expected)
    elsewhere = serve(tmp_path)
    load(elsewhere.url("model.onnx"), expected)
    others = [r for r in hub.requests + elsewhere.requests if r.origin != hub.origin]
    assert {request.headers.get("authorization") for request in others} == {None}


def test_a_commit_between_opening_and_reading(hub, tmp_path):
    for version, letter in enumerate("ab"):
        publish(tmp_path / (letter * 40), weights(version), "model.data")
    with onnxfs.open("hf://owner/repo/model.onnx") as model:
        hub.configure(revisions={"main": "b" * 40})
        with pytest.raises(onnxfs.SourceChangedError):
            model.read()


def test_a_name_on_the_hub_needs_a_file(hub):
    with pytest.raises(onnxfs.TransportError, match="hf://owner/repo"):
        onnxfs.open("hf://owner/repo")


def test_a_malformed_endpoint_spares_other_hosts(serve, tmp_path, small, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "no scheme")
    load(serve(tmp_path).url("model.onnx"), small)


def test_a_base_that_lost_its_scheme_keeps_its_secrets(tmp_path):
    publish(tmp_path, random_weights({"w": (9,)}), "w.data")
    with pytest.raises(onnxfs.MissingDataError, match="A URL starts with") as caught:
        onnxfs.load_weights(tmp_path / "model.onnx", base="user:SECRET@host.invalid/dir?sig=SECRET")
    assert "SECRET" not in str(caught.value)


def test_a_redirect_to_a_name_in_utf8(serve, tmp_path):
    expected = publish(tmp_path / "modèle", weights())
    target = "/modèle/model.onnx".encode().decode("latin-1")
    load(serve(tmp_path, fail=redirect(target)).url("latest.onnx"), expected)

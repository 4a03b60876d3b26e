"""A host that is busy is waited for. One that refuses is quoted, without any secret."""

from urllib.parse import quote

import pytest

import onnxfs
from onnxfs._io.remote.http.client import RetryPolicy
from tests.io.remote.hosts import load, load_async, open_and_read
from tests.io.remote.models import assert_same, publish, random_weights
from tests.support.runtime import run_async


@pytest.mark.parametrize("status", [520, 522, 524])
def test_a_proxy_that_lost_its_origin(serve, tmp_path, single, status):
    load(serve(tmp_path, fail={"status": status, "times": 3}).url("model.onnx"), single)


def test_a_bare_429_is_waited_out(serve, tmp_path, single, monkeypatch):
    assert sum(RetryPolicy.RATE_LIMIT_WAITS) > 30
    monkeypatch.setattr(RetryPolicy, "RATE_LIMIT_WAITS", [0] * len(RetryPolicy.RATE_LIMIT_WAITS))
    site = serve(tmp_path, fail={"status": 429, "times": 7})
    load(site.url("model.onnx"), single)
    site.configure(fail={"status": 429, "times": None})
    with pytest.raises(onnxfs.TransportError, match=r"429.*try again later"):
        onnxfs.open(site.url("model.onnx"))


@pytest.mark.parametrize("limit", [1, 3])
@pytest.mark.parametrize("location", [None, "model.data", "{}.data"])
def test_a_host_that_limits_connections(serve, tmp_path, monkeypatch, limit, location):
    monkeypatch.setattr(RetryPolicy, "FIRST_WAIT", 0.005)
    expected = publish(tmp_path, random_weights({f"w{n}": (100_000,) for n in range(16)}), location)
    site = serve(tmp_path, max_connections=limit, mbit=80)
    with onnxfs.open(site.url("model.onnx")) as model:
        names = list(expected)[::2]
        assert_same(model.read(names), {name: expected[name] for name in names})
    run_async(load_async(site.url("model.onnx"), expected))


def test_a_host_that_turns_every_connection_away(serve, tmp_path):
    expected = publish(tmp_path, random_weights({f"w{n}": (9,) for n in range(20)}), "{}.data")
    site = serve(tmp_path)
    with onnxfs.open(site.url("model.onnx")) as model:
        site.configure(fail={"status": 503, "times": None})
        with pytest.raises(onnxfs.TransportError, match="keeps giving HTTP 503"):
            model.read()
        site.configure(fail=None)
        assert_same(model.read(), expected)


def refusal(serve, tmp_path, url="model.onnx", sent=None, **fail):
    site = serve(tmp_path, fail={"status": 403} | fail)
    with pytest.raises(onnxfs.Error) as caught:
        open_and_read(site.url(url), {}, headers=sent)
    return str(caught.value)


@pytest.mark.parametrize("status", [400, 401, 403, 404])
@pytest.mark.parametrize(
    "fail",
    [
        {"body": "Request has expired\n"},
        {"body": "<?xml ?><Error><Code>Denied</Code><Message>Request has expired</Message>"},
        {"body": '{"error": {"code": 403, "message": "Request has expired"}}'},
        {"body": "<html><style>p {}</style><p>Request\n has <b>expired</b></html>"},
        {"headers": {"X-Error-Message": "Request has expired"}},
    ],
    ids=["text", "xml", "json", "html", "header"],
)
def test_the_hosts_reason_is_shown(serve, tmp_path, status, fail):
    assert "says: 'Request has expired'." in refusal(serve, tmp_path, status=status, **fail)


def test_the_reason_is_short_and_stays_text(serve, tmp_path):
    message = refusal(serve, tmp_path, body="\x1b[2J\u202e wiped\r\n" * 20_000)
    assert "wiped" in message
    assert message.isprintable()
    assert len(message) < 1000


SIGNATURE = "Zm9vYmFy/c2lnbmF0dXJl+hunter2hunter2="


@pytest.mark.parametrize(
    "echo",
    [
        SIGNATURE,
        SIGNATURE[:-5],
        quote(SIGNATURE, ""),
        quote(quote(SIGNATURE, ""), ""),
        SIGNATURE.replace("/", "\\/").replace("+", "\\u002b"),
        "Bearer hf_hunter3",
        "me:hunter4",
        "https://cdn.invalid/file?Signature=hunter5",
    ],
)
def test_an_echoed_secret_is_hidden(serve, tmp_path, echo):
    headers = {"X-Token": "Bearer hf_hunter3", "Authorization": "Basic bWU6aHVudGVyNA=="}
    url = f"model.onnx?sig={quote(SIGNATURE, '')}"
    message = refusal(serve, tmp_path, url, headers, body=f"Cannot accept {echo} here")
    assert "Cannot accept" in message
    assert not any(part in message for part in ("hunter", "Zm9v", "c2ln"))

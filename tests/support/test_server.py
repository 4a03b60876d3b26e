"""The test server does on the wire what its behaviours promise."""

import gzip
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, IncompleteRead
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.support.server import link

pytestmark = pytest.mark.native

DATA = random.Random(0).randbytes(1000)


@pytest.fixture
def site(serve, tmp_path):
    (tmp_path / "f").write_bytes(DATA)
    return serve(tmp_path)


@contextmanager
def opened(url, span=None, method="GET", timeout=5, **headers):
    parts = urlsplit(url)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if span:
        headers["Range"] = f"bytes={span}"
    with closing(HTTPConnection(parts.netloc, timeout=timeout)) as connection:
        connection.request(method, url.partition(parts.netloc)[2], headers=headers)
        with connection.getresponse() as response:
            yield response


def get(*args, **kwargs):
    with opened(*args, **kwargs) as response:
        response.body = response.read()
        return response


@pytest.mark.parametrize(
    ("behaviour", "span", "status", "content_range", "body"),
    [
        ({}, None, 200, None, slice(None)),
        ({}, "10-19", 206, "bytes 10-19/1000", slice(10, 20)),
        ({}, "990-5000", 206, "bytes 990-999/1000", slice(990, None)),
        ({}, "-5", 206, "bytes 995-999/1000", slice(995, None)),
        ({}, "1000-", 416, "bytes */1000", slice(0)),
        ({}, "0-1,5-6", 416, None, slice(0)),
        ({"multi_range": "whole"}, "0-1,5-6", 200, None, slice(None)),
        ({"ignore_range": True}, "10-19", 200, None, slice(None)),
        ({"max_range": 4}, "10-19", 206, "bytes 10-13/1000", slice(10, 14)),
        ({"short_body": 4}, "10-19", 206, "bytes 10-19/1000", slice(10, 16)),
        ({"shift_range": 4}, "10-19", 206, "bytes 14-23/1000", slice(14, 24)),
        ({"headers": {"Content-Range": None}}, "10-19", 206, None, slice(10, 20)),
        ({"headers": {"Content-Length": None}}, None, 200, None, slice(None)),
        ({"chunked": True}, "10-19", 206, "bytes 10-19/1000", slice(10, 20)),
    ],
)
def test_ranges(site, behaviour, span, status, content_range, body):
    site.configure(**behaviour)
    reply = get(site.url("f"), span)
    assert (reply.status, reply.headers["Content-Range"]) == (status, content_range)
    assert reply.body == DATA[body]
    assert site.bytes_sent == len(reply.body)


def test_only_the_folder_is_served(serve, tmp_path):
    (tmp_path / "outside").write_bytes(DATA)
    (tmp_path / "inside").mkdir()
    assert get(serve(tmp_path / "inside").url("%2e%2e/outside")).status == 404


def test_validators_follow_the_file(site, tmp_path):
    etag = get(site.url("f")).headers["ETag"]
    assert get(site.url("f"), If_None_Match=etag).status == 304
    assert get(site.url("f"), "0-1", If_Range=etag).status == 206
    (tmp_path / "f").write_bytes(DATA[1:])
    assert get(site.url("f"), If_Match=etag).status == 412
    assert get(site.url("f"), "0-1", If_Range=etag).status == 200
    site.configure(etag=None, last_modified=False)
    assert not {"ETag", "Last-Modified"} & set(get(site.url("f")).headers)


def test_gzip(site):
    site.configure(gzip="whole")
    compressed = get(site.url("f"), "0-9").body
    assert gzip.decompress(compressed) == DATA
    site.configure(gzip="ranges")
    assert get(site.url("f"), "0-9").body == compressed[:10]
    site.configure(gzip="negotiated")
    assert get(site.url("f"), "0-9", Accept_Encoding="gzip").body == DATA[:10]
    head = get(site.url("f"), method="HEAD", Accept_Encoding="gzip")
    assert int(head.headers["Content-Length"]) == len(compressed)


def test_a_failure_strikes_the_chosen_requests(site):
    site.configure(fail={"status": 429, "headers": {"Retry-After": "1"}, "skip": 1, "times": 2})
    replies = [get(site.url("f")) for _ in range(4)]
    assert [reply.status for reply in replies] == [200, 429, 429, 200]
    assert replies[1].headers["Retry-After"] == "1"


def test_cut(site):
    site.configure(cut={"after": 7})
    with pytest.raises(IncompleteRead) as caught:
        get(site.url("f"))
    assert caught.value.partial == DATA[:7]
    assert get(site.url("f")).body == DATA


@pytest.mark.parametrize("after", [None, 7])
def test_a_stall_lasts_until_the_client_leaves(site, after):
    site.configure(stall={"after": after})
    with pytest.raises(TimeoutError):
        get(site.url("f"), timeout=0.3)
    assert site.wait_idle()
    assert site.bytes_sent == (after or 0)


def test_endless_body(site):
    site.configure(endless=True)
    with opened(site.url("f")) as response:
        assert response.read(5000) == DATA + bytes(4000)
        assert site.active == 1
    assert site.wait_idle()


def test_access(site):
    site.configure(token="t", query="sig=s", refuse_head=True)
    assert get(site.url("f?sig=s")).status == 401
    assert get(site.url("f"), Authorization="Bearer t").status == 403
    assert get(site.url("f?sig=s"), Authorization="Bearer t").status == 200
    assert get(site.url("f?sig=s"), method="HEAD", Authorization="Bearer t").status == 403


def test_signed_redirect(site):
    site.configure(redirect="signed", signed_one_range=True)
    target = get(site.url("f"), "0-9").headers["Location"]
    assert target.startswith(site.other_origin)
    assert get(target, "0-9").body == DATA[:10]
    assert get(target, "10-19").status == 403
    site.expire()
    assert get(target, "0-9").status == 403


def test_hub_keeps_old_commits(site, tmp_path):
    old, new = "a" * 40, "b" * 40
    (tmp_path / old).mkdir()
    (tmp_path / old / "f").write_bytes(b"old")
    site.configure(hub="owner/repo", revisions={"main": new}, redirect="by-size")
    for revision, commit, body in [("main", new, DATA), (old, old, b"old")]:
        reply = get(site.url(f"owner/repo/resolve/{revision}/f"))
        assert (reply.status, reply.headers["X-Repo-Commit"]) == (307, commit)
        assert get(site.origin + reply.headers["Location"]).body == body
    assert get(site.url("owner/repo/resolve/other/f")).status == 404


def test_connections_share_the_bandwidth(site, tmp_path):
    (tmp_path / "big").write_bytes(bytes(1_000_000))
    site.configure(latency_ms=200, mbit=100)
    started = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(get, [site.url("big")] * 4))
    # A busy machine can only make it slower.
    assert time.monotonic() - started >= 0.2 + 4 * 8 / 100
    assert site.peak == 4


def test_the_link_loses_no_time_to_senders_that_wake_late(monkeypatch):
    def oversleep(seconds):
        clock.now += seconds + 0.005

    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now, sleep=oversleep)
    monkeypatch.setattr(link, "time", clock)
    wire, turn = link.Link(), link.turn_size(100)
    for _ in range(4_000_000 // turn):
        wire.carry(turn, 100, ready_at=0.2)
    assert clock.now == pytest.approx(0.2 + 4 * 8 / 100, abs=0.006)

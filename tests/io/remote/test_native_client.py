"""Proxy and certificate settings."""

import asyncio
import os
import socket
import traceback
from contextlib import asynccontextmanager

import pytest
import truststore

import onnxfs
from tests.io.remote.hosts import load, open_and_read, open_and_read_async
from tests.support.server.secure import LOOPBACK, proxy, tls_front, write_certificate


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in os.environ:
        if name.lower().endswith("_proxy") or name.startswith(("REQUESTS_CA_", "SSL_CERT_")):
            monkeypatch.delenv(name)


@pytest.fixture
def certificate(tmp_path):
    write_certificate(tmp_path / "certificate.pem")
    return tmp_path / "certificate.pem"


@pytest.fixture
def site(serve, tmp_path):
    return serve(tmp_path)


@pytest.fixture
def secure(site, certificate):
    with tls_front(site.origin, certificate) as origin:
        yield origin


@pytest.fixture
def silent():
    """A port that takes connections and never answers."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        yield listener


@pytest.fixture
def stuck_handshake(silent, monkeypatch):
    """`async with` gives a task that is waiting for the silent port's half of a handshake."""
    monkeypatch.setenv("ONNXFS_TIMEOUT", "60")

    @asynccontextmanager
    async def stuck():
        url = f"https://{LOOPBACK}:{silent.getsockname()[1]}/model.onnx"
        task = asyncio.ensure_future(onnxfs.open_async(url))
        with (await asyncio.to_thread(silent.accept))[0] as connection:
            await asyncio.to_thread(connection.recv, 1)
            yield task

    return stuck()


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_private_authority(secure, certificate, external, monkeypatch, variable):
    with pytest.raises(onnxfs.TransportError, match=r"verify failed.*SSL_CERT_FILE"):
        onnxfs.open(f"{secure}/model.onnx")
    monkeypatch.setenv(variable, str(certificate))
    open_and_read(f"{secure}/model.onnx", external)


@pytest.fixture
def trusted_by_system(certificate, monkeypatch):
    """Stands for adding the certificate to the system's store, which a test may not touch."""

    class Context(truststore.SSLContext):
        def __init__(self, protocol):
            super().__init__(protocol)
            self.load_verify_locations(certificate)

    monkeypatch.setattr(truststore, "SSLContext", Context)


@pytest.mark.usefixtures("trusted_by_system")
def test_the_systems_authorities(secure, external):
    open_and_read(f"{secure}/model.onnx", external)
    with pytest.raises(onnxfs.TransportError, match="TLS failed"):
        onnxfs.open(f"{secure}/model.onnx".replace(LOOPBACK, "localhost"))


@pytest.mark.usefixtures("trusted_by_system")
def test_a_silent_handshake_holds_up_no_other(stuck_handshake, secure, external):
    async def open_both():
        async with stuck_handshake as stuck:
            await asyncio.wait_for(open_and_read_async(f"{secure}/model.onnx", external), 30)
            stuck.cancel()

    asyncio.run(open_both())


def test_a_bundle_that_is_not_there(secure, tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "absent.pem"))
    with pytest.raises(onnxfs.TransportError, match="REQUESTS_CA_BUNDLE"):
        onnxfs.open(f"{secure}/model.onnx")


def test_no_redirect_leaves_tls(site, secure, certificate, single, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    site.configure(redirect="signed")
    with pytest.raises(onnxfs.TransportError, match="insecure"):
        onnxfs.open(f"{secure}/model.onnx")


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_a_proxy(site, external, monkeypatch, variable):
    heads = []
    with proxy(site.origin, heads) as address:
        monkeypatch.setenv(variable, address)
        open_and_read(site.url("model.onnx"), external)
        assert heads[0].startswith(f"GET {site.url('model.onnx')} ")
        heads.clear()
        monkeypatch.setenv("NO_PROXY", f"example.test,{LOOPBACK}")
        open_and_read(site.url("model.onnx"), external)
        assert not heads


def test_a_tunnel_with_a_login(site, secure, certificate, external, monkeypatch):
    heads = []
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with proxy(secure, heads) as address:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:a%40b@{address}")
        open_and_read(f"{secure}/model.onnx", external, headers={"Authorization": "Bearer token"})
    assert heads[0].startswith("CONNECT")
    assert all("Basic bWU6YUBi" in head and "Bearer" not in head for head in heads)
    assert not any("proxy-authorization" in request.headers for request in site.requests)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_cannot_be_used(site, monkeypatch, scheme):
    with socket.socket() as not_listening:
        not_listening.bind((LOOPBACK, 0))
        port = not_listening.getsockname()[1]
        monkeypatch.setenv("HTTP_PROXY", f"{scheme}://me:hunter2@{LOOPBACK}:{port}")
        with pytest.raises(onnxfs.TransportError, match="Check HTTPS_PROXY") as caught:
            onnxfs.open(site.url("model.onnx"))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_handshake_can_be_cancelled(stuck_handshake):
    async def cancel():
        async with stuck_handshake as task:
            task.cancel()
            await asyncio.wait([task], timeout=10)
            assert task.cancelled()

    asyncio.run(cancel())


@pytest.mark.filterwarnings("ignore:The host of")
def test_a_download_that_was_cut_unseen_is_not_served_again(serve, tmp_path, cache, single):
    unframed = {"ignore_range": True, "headers": {"Content-Length": None}}
    url = serve(tmp_path, cut={"after": 100_000}, **unframed).url("model.onnx")
    with pytest.raises(onnxfs.FormatError):
        onnxfs.load_weights(url, cache=cache)
    load(url, single, cache=cache)

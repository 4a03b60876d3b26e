"""A TLS host with an authority of its own, and a proxy, for tests of the native client."""

import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = "127.0.0.1"


def write_certificate(path: Path) -> None:
    """A self-signed certificate for the loopback address, followed by its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=onnxfs tests")
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(LOOPBACK))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + secret)


@contextmanager
def tls_front(origin: str, certificate: Path) -> Iterator[str]:
    """Yield an https origin that serves what `origin` does."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)

    class Front(BaseRequestHandler):
        def handle(self) -> None:
            with context.wrap_socket(self.request, server_side=True) as client:
                _relay(client, origin)

    with _serving(Front) as port:
        yield f"https://{LOOPBACK}:{port}"


@contextmanager
def proxy(origin: str, heads: list[str]) -> Iterator[str]:
    """Yield a proxy that leads to `origin` alone, and notes the head of each request."""

    class Proxy(BaseRequestHandler):
        def handle(self) -> None:
            head = self.request.recv(1 << 16)
            heads.append(head.decode())
            if head.startswith(b"CONNECT"):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                _relay(self.request, origin)
            else:
                _relay(self.request, origin, head)

    with _serving(Proxy) as port:
        yield f"{LOOPBACK}:{port}"


def _relay(client: socket.socket, origin: str, first: bytes = b"") -> None:
    prefix = f"GET {origin}".encode()
    with socket.create_connection((LOOPBACK, urlsplit(origin).port)) as host:
        host.sendall(first.replace(prefix, b"GET "))
        while True:
            for sender in select.select([client, host], [], [])[0]:
                if not (data := sender.recv(1 << 16)):
                    return
                (host if sender is client else client).sendall(data.replace(prefix, b"GET "))


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_: object) -> None:
        """Clients hang up, and refuse certificates, on purpose."""


@contextmanager
def _serving(handler: type[BaseRequestHandler]) -> Iterator[int]:
    with _Server((LOOPBACK, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()

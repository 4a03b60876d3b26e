"""One site: a folder served on two origins of its own, with one behaviour, link and log."""

import io
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from tests.support.server.behaviour import Behaviour, Fault
from tests.support.server.content import shift_body
from tests.support.server.cors import cors_headers, preflight_reply
from tests.support.server.delivery import CARRIES_FILE, Delivery
from tests.support.server.link import Link
from tests.support.server.routing import Router
from tests.support.server.traffic import Request, Traffic
from tools.range_server import Handler, LoopbackServer, Reply

AnyFault = TypeVar("AnyFault", bound=Fault)


class Host:
    def __init__(self, directory: Path, behaviour: Behaviour) -> None:
        self._behaviour = behaviour
        self._lock = threading.Lock()
        self._link = Link()
        self._listeners = [Listener(self), Listener(self)]
        self.origins = [listener.origin for listener in self._listeners]
        self.router = Router(directory, self.origins[1])
        self.traffic = Traffic()

    def configure(self, changes: dict[str, Any]) -> None:
        self._behaviour = self._behaviour.updated(changes)

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()

    def answer(self, handler: Handler, request: Request) -> None:
        behaviour = self._behaviour
        with self.traffic.track(request):
            reply = self._reply(request, behaviour)
            reply.headers |= cors_headers(behaviour)
            is_inner_range = reply.status == 206 and reply.span.start
            if is_inner_range and (shift := self._striking(behaviour.shift, request)):
                shift_body(reply, shift.by)
            with reply.file:
                delivery = Delivery(handler, request, behaviour, self._link)
                # A redirect or an error must not use up a fault that was meant for the file.
                if reply.status in CARRIES_FILE:
                    delivery.cut = self._striking(behaviour.cut, request)
                    delivery.stall = self._striking(behaviour.stall, request)
                delivery.send(reply)

    def _reply(self, request: Request, behaviour: Behaviour) -> Reply:
        if request.method == "OPTIONS":
            return preflight_reply(request)
        if fail := self._striking(behaviour.fail, request):
            body = fail.body.encode()
            return Reply(fail.status, dict(fail.headers), io.BytesIO(body), range(len(body)))
        if behaviour.max_connections and request.others >= behaviour.max_connections:
            return Reply(503)
        return self.router.reply(request, behaviour)

    def _striking(self, fault: AnyFault | None, request: Request) -> AnyFault | None:
        with self._lock:
            return fault if fault and fault.strikes(request.path) else None


class Listener(LoopbackServer):
    def __init__(self, host: Host) -> None:
        super().__init__(SiteHandler)
        self.host = host
        self._clients: set[socket.socket] = set()
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        with self:
            self.serve_forever()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._clients.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._clients.discard(request)
        super().close_request(request)

    def close(self) -> None:
        # shutdown() waits for the next poll, which a test need not sit through.
        threading.Thread(target=self.shutdown, daemon=True).start()
        for connection in (self.socket, *self._clients):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class SiteHandler(Handler):
    server: Listener

    def do_GET(self) -> None:
        # Not self.path, in which the base class has collapsed leading slashes.
        path, _, query = self.requestline.split()[1].partition("?")
        request = Request(
            method=self.command,
            path=path,
            query=query,
            headers={name.lower(): value for name, value in self.headers.items()},
            range=self.headers["Range"],
            origin=self.server.origin,
            connection=self.client_address[1],
        )
        self.server.host.answer(self, request)

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_OPTIONS(self) -> None:
        self.do_GET()

"""Put a reply on the wire: paced, framed, and perhaps stalled or cut on the way."""

import select
from dataclasses import dataclass

from tests.support.server.behaviour import Behaviour, Cut, Stall
from tests.support.server.link import Link, sleep_until, turn_size
from tests.support.server.traffic import Request
from tools.range_server import Handler, Reply

CARRIES_FILE = (200, 206)


@dataclass
class Delivery:
    handler: Handler
    request: Request
    behaviour: Behaviour
    link: Link
    cut: Cut | None = None
    stall: Stall | None = None

    def send(self, reply: Reply) -> None:
        sleep_until(self._ready_at)
        self._interrupt(at=None)
        carries_file = reply.status in CARRIES_FILE
        chunked = carries_file and (self.behaviour.chunked or self.behaviour.endless)
        if chunked:
            headers = reply.headers | {"Transfer-Encoding": "chunked"}
        else:
            headers = reply.headers | {"Content-Length": str(len(reply.span))}
        if carries_file:
            headers |= self.behaviour.headers
        self.request.status = reply.status
        self.handler.send_head(reply.status, {k: v for k, v in headers.items() if v is not None})
        if carries_file and self.request.method == "GET":
            self._send_body(reply, chunked)
            # With no framing at all, only closing the connection can end the body.
            if not chunked and headers["Content-Length"] is None:
                self.handler.close_connection = True
        elif reply.span and self.request.method == "GET":
            self.handler.connection.sendall(reply.file.read(len(reply.span)))

    @property
    def _ready_at(self) -> float:
        return self.request.started + self.behaviour.latency_ms / 1000

    def _send_body(self, reply: Reply, chunked: bool) -> None:
        socket, own_link = self.handler.connection, Link()
        while (sent := self.request.sent) < len(reply.span) or self.behaviour.endless:
            self._interrupt(at=sent)
            size = self._next_size(sent, len(reply.span))
            if self.behaviour.response_mbit:
                own_link.carry(size, self.behaviour.response_mbit, self._ready_at)
            if self.behaviour.mbit:
                self.link.carry(size, self.behaviour.mbit, self._ready_at)
            self.request.sent += size
            if chunked:
                socket.sendall(b"%x\r\n" % size)
            if sent >= len(reply.span):
                socket.sendall(bytes(size))
            elif socket.sendfile(reply.file, reply.span[sent], size) < size:
                raise ConnectionAbortedError("the file shrank")
            if chunked:
                socket.sendall(b"\r\n")
        if chunked:
            socket.sendall(b"0\r\n\r\n")

    def _next_size(self, sent: int, total: int) -> int:
        """One turn on the link, or less to land on the end of the file or on a fault."""
        faults = [fault.after for fault in (self.cut, self.stall) if fault and fault.after]
        stops = [sent + turn_size(self.behaviour.mbit or self.behaviour.response_mbit), total]
        stops += faults
        return min(stop for stop in stops if stop > sent) - sent

    def _interrupt(self, at: int | None) -> None:
        if self.stall and self.stall.after == at:
            # A client awaiting a reply sends nothing, so a readable socket means it has left.
            left, _, _ = select.select([self.handler.connection], [], [], self.stall.seconds)
            if left:
                raise ConnectionAbortedError("the client left")
        if self.cut and self.cut.after == at:
            raise ConnectionAbortedError("cut")

"""The API through which tests create and steer sites: one JSON command per POST."""

import io
import json
import secrets
from pathlib import Path
from typing import Any

from tests.support.server.behaviour import Behaviour
from tests.support.server.host import Host
from tools.range_server import Handler, Reply

# The API can serve any folder and is open to every origin, so its path must be unguessable.
SECRET = secrets.token_urlsafe()

hosts: dict[str, Host] = {}


def execute(command: dict[str, Any]) -> Any:
    match command:
        case {"action": "serve", "directory": directory, "behaviour": changes}:
            host = Host(Path(directory).resolve(strict=True), Behaviour().updated(changes))
            hosts[host.origins[0]] = host
            return host.origins
        case {"action": "configure", "site": site, "behaviour": changes}:
            return hosts[site].configure(changes)
        case {"action": "traffic", "site": site}:
            return hosts[site].traffic.snapshot()
        case {"action": "reset", "site": site}:
            return hosts[site].traffic.reset()
        case {"action": "wait_idle", "site": site, "timeout": timeout}:
            return hosts[site].traffic.wait_idle(timeout)
        case {"action": "expire", "site": site}:
            return hosts[site].router.signer.expire()
        case {"action": "close", "site": site}:
            return hosts.pop(site).close()
    raise ValueError(f"unknown command {command}")


class ControlHandler(Handler):
    def do_POST(self) -> None:
        if self.path != f"/{SECRET}":
            self.send_error(404)
            return
        command = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            answer = {"result": execute(command)}
        except (KeyError, OSError, TypeError, ValueError) as error:
            answer = {"error": repr(error)}
        body = json.dumps(answer).encode()
        headers = {"Access-Control-Allow-Origin": "*", "Content-Type": "application/json"}
        self.send_reply(Reply(200, headers, io.BytesIO(body), range(len(body))))

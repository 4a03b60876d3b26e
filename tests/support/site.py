"""The test server's client, the same in CPython, in Pyodide under Node and in a browser."""

import json
import sys
from types import SimpleNamespace

if sys.platform == "emscripten":
    import js
    from pyodide.ffi import run_sync
    from pyodide.http import pyfetch

    if hasattr(js, "XMLHttpRequest"):

        def post(url, body):
            # Blocks without JSPI, which some browser tests remove.
            js_request = js.XMLHttpRequest.new()
            js_request.open("POST", url, False)
            js_request.send(body)
            return js_request.responseText

    else:

        def post(url, body):
            return run_sync(run_sync(pyfetch(url, method="POST", body=body)).string())

else:
    from urllib.request import ProxyHandler, build_opener

    # Tests of proxy settings must not divert the control requests.
    opener = build_opener(ProxyHandler({}))

    def post(url, body):
        with opener.open(url, body.encode()) as response:
            return response.read()


def send_command(control_url, **command):
    answer = json.loads(post(control_url, json.dumps(command)))
    if "error" in answer:
        raise ValueError(f"the test server refused: {answer['error']}")
    return answer["result"]


class Site:
    """A served folder. `server.behaviour.Behaviour` lists what it can be told to do."""

    def __init__(self, control_url, origin, other_origin):
        self.control_url = control_url
        self.origin = origin
        self.other_origin = other_origin

    @classmethod
    def serve(cls, control_url, directory, **behaviour):
        command = {"action": "serve", "directory": str(directory), "behaviour": behaviour}
        return cls(control_url, *send_command(control_url, **command))

    def url(self, path=""):
        return f"{self.origin}/{path}"

    def other_url(self, path=""):
        return f"{self.other_origin}/{path}"

    @property
    def requests(self):
        """The log, in order of arrival, with the fields of `server.traffic.Request`."""
        return [SimpleNamespace(**request) for request in self._send("traffic")["requests"]]

    @property
    def bytes_sent(self):
        return sum(request.sent for request in self.requests)

    @property
    def active(self):
        """Requests in flight. The client can see one end first: use `wait_idle` to expect none."""
        return self._send("traffic")["active"]

    @property
    def peak(self):
        """The most requests that were in flight at once."""
        return self._send("traffic")["peak"]

    def wait_idle(self, timeout=5):
        """Whether every request ended within `timeout` seconds."""
        return self._send("wait_idle", timeout=timeout)

    def configure(self, **behaviour):
        """Change the named behaviours for requests yet to come."""
        self._send("configure", behaviour=behaviour)

    def reset(self):
        """Clear the log and the peak. The behaviour stays."""
        self._send("reset")

    def expire(self):
        """Invalidate every signed URL handed out so far."""
        self._send("expire")

    def close(self):
        self._send("close")

    def _send(self, action, **arguments):
        return send_command(self.control_url, action=action, site=self.origin, **arguments)

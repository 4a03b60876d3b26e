"""What a page on another origin may ask and see."""

from tests.support.server.behaviour import Behaviour
from tests.support.server.traffic import Request
from tools.range_server import Reply


def cors_headers(behaviour: Behaviour) -> dict[str, str]:
    allowed = {"Access-Control-Allow-Origin": "*"}
    exposed = {"Access-Control-Expose-Headers": "*"}
    return {"open": allowed | exposed, "hidden": allowed, "off": {}}[behaviour.cors]


def preflight_reply(request: Request) -> Reply:
    headers = {
        "Access-Control-Allow-Methods": "GET, HEAD",
        "Access-Control-Allow-Headers": request.headers.get("access-control-request-headers", ""),
        # Uncached, so that every preflight shows in the log.
        "Access-Control-Max-Age": "0",
    }
    return Reply(204, headers)

"""From a request to a file: access, the hub's layout and redirects."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from tests.support.server.behaviour import Behaviour
from tests.support.server.content import content_reply
from tests.support.server.signing import Signer
from tests.support.server.traffic import Request
from tools.range_server import Reply, find_file

# Redirects lead under these prefixes, where no sibling file can be had without asking again.
MOVED = "/_moved/"
SIGNED = "/_signed/"


@dataclass
class Router:
    directory: Path
    other_origin: str
    signer: Signer = field(default_factory=Signer)

    def reply(self, request: Request, behaviour: Behaviour) -> Reply:
        if request.method == "HEAD" and behaviour.refuse_head:
            return Reply(403)
        if request.path.startswith(SIGNED):
            if not self.signer.admits(request, behaviour):
                return Reply(403)
        elif denial := deny(request, behaviour):
            return denial
        if request.path.startswith((MOVED, SIGNED)):
            path = find_file(self.directory, request.path.split("/", 2)[2])
            return content_reply(path, request, behaviour) if path else Reply(404)
        if behaviour.hub:
            return self._hub_reply(request, behaviour)
        return self._file_reply(request.path.removeprefix("/"), request, behaviour)

    def _hub_reply(self, request: Request, behaviour: Behaviour) -> Reply:
        prefix = f"/{behaviour.hub}/resolve/"
        if not request.path.startswith(prefix):
            return Reply(404, {"X-Error-Code": "RepoNotFound"})
        revision, _, location = request.path.removeprefix(prefix).partition("/")
        commit = behaviour.revisions.get(unquote(revision), revision)
        if (self.directory / commit).is_dir():
            location = f"{commit}/{location}"
        elif commit not in behaviour.revisions.values():
            return Reply(404, {"X-Error-Code": "RevisionNotFound"})
        reply = self._file_reply(location, request, behaviour)
        reply.headers["X-Repo-Commit"] = commit
        if reply.status == 404:
            reply.headers["X-Error-Code"] = "EntryNotFound"
        return reply

    def _file_reply(self, location: str, request: Request, behaviour: Behaviour) -> Reply:
        path = find_file(self.directory, f"/{location}")
        if path is None:
            return Reply(404)
        kind = behaviour.redirect
        if kind == "by-size":
            kind = "signed" if path.stat().st_size >= behaviour.large_file else "relative"
        if kind == "signed":
            target = SIGNED + location
            query = self.signer.sign(target, request.range)
            return Reply(302, {"Location": f"{self.other_origin}{target}?{query}"})
        if kind:
            target = request.path if kind == "loop" else MOVED + location
            return Reply(307, {"Location": f"{target}?{request.query}".removesuffix("?")})
        return content_reply(path, request, behaviour)


def deny(request: Request, behaviour: Behaviour) -> Reply | None:
    if behaviour.token and request.headers.get("authorization") != f"Bearer {behaviour.token}":
        return Reply(401, {"WWW-Authenticate": "Bearer"})
    if not set(parse_qsl(behaviour.query or "")) <= set(parse_qsl(request.query)):
        return Reply(403)
    return None

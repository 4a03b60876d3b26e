"""Which file, and which version of it, the replies from one URL carry. No I/O."""

from __future__ import annotations

import re
from typing import NamedTuple

from onnxfs._base import platform
from onnxfs._io.remote.http import replies
from onnxfs._io.remote.http.replies import Validators
from onnxfs._io.remote.http.route import Answer, Route

_EXPIRING = re.compile(r"&(signature|expires)=[^&]*", re.IGNORECASE)
_SET_BY_BROWSER = {"cookie", "accept-language"}


class Identity(NamedTuple):
    """Validators tell versions of one file apart, but two files may well share them.

    It is pickled, so whatever could hold a secret is kept as a hash.
    """

    validators: Validators = Validators()
    variant: str = ""
    """Where redirects led, and the headers that chose the file. Empty if there are neither."""
    target: str = ""
    """The path that redirects led to, if there were any."""
    may_be_cached: bool = True

    @classmethod
    def of(cls, answer: Answer, route: Route) -> Identity:
        reply, end, named = answer.reply, answer.end, route.address
        validators = Validators.of(reply.header)
        if end.origin in route.client.undated_hosts and not validators.etag:
            validators = Validators()
        sent = route.client.credentials(named, end)
        names = replies.varies_by(reply.header)
        if reply.hides_headers and reply.header("vary") is None:
            names = set(sent)
        choices = [(name, sent.get(name)) for name in sorted(names)]
        is_redirected = end != named and (
            (str(end), end.unsigned_query) != (str(named), named.unsigned_query)
        )
        if is_redirected:
            # The host chose these parameters, so they are not the caller's way to name a file.
            choices.append((str(end), _EXPIRING.sub("", f"&{end.unsigned_query}")))
        is_chosen_unseen = platform.IN_EMSCRIPTEN and bool(names & _SET_BY_BROWSER - set(sent))
        return cls(
            validators,
            _digest(choices) if choices else "",
            _digest(end.path) if is_redirected else "",
            not (is_chosen_unseen or replies.forbids_storing(reply.header)),
        )

    def contradicts(self, other: Identity) -> bool:
        # Some hosts sign a link in its path, so an ETag that agrees outweighs a path that differs.
        has_moved = bool(self.target and other.target and self.target != other.target)
        has_etags = self.validators.etag and other.validators.etag
        return self.validators.contradict(other.validators) or (has_moved and not has_etags)

    def completed_by(self, other: Identity) -> Identity:
        return self._replace(
            validators=self.validators.completed_by(other.validators),
            may_be_cached=self.may_be_cached
            and other.may_be_cached
            and self.variant == other.variant,
        )


def _digest(value: object) -> str:
    from hashlib import sha256

    return sha256(ascii(value).encode()).hexdigest()[:32]

"""Getting a usable reply for one file: redirects and retries."""

from __future__ import annotations

from contextlib import closing
from typing import NamedTuple
from urllib.parse import urljoin

from onnxfs._base import platform
from onnxfs._base.messages import quote
from onnxfs._base.waiting import JobLock
from onnxfs._io.remote.http import hub, replies
from onnxfs._io.remote.http.address import Address
from onnxfs._io.remote.http.client import Client, RetryPolicy
from onnxfs._io.remote.http.transport import NoReplyError, Reply
from onnxfs._io.remote.origin import OutageError
from onnxfs.errors import Error, TransportError

_USABLE = (200, 206, 416)
_REDIRECTS = (301, 302, 303, 307, 308)
_CROWDED = (429, 503)
_TRANSIENT = (*_CROWDED, 408, 425, 500, 502, 504, 520, 521, 522, 523, 524)
_MOST_REDIRECTS = 10
_MOST_WASTED_SHORTCUTS = 2


class Answer(NamedTuple):
    """A reply, and how it was reached."""

    reply: Reply
    end: Address
    """The address that gave it."""
    commit: str | None = None
    """What Hugging Face took the revision for, if it was asked."""


class _Shortcut:
    """Where redirects once led."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.has_worked = False


class Route:
    """The way to one file. Where redirects led is remembered, to spare the host's rate limit.

    A host may sign its link for the range that it was asked for. Asked without a range, it gives
    a link that serves them all.
    """

    def __init__(self, address: Address, client: Client) -> None:
        self.address = address
        self.client = client
        self.fails_fast = False
        """Whether a copy is at hand, so that a host that is down is not waited for."""
        self._label = quote(str(address))
        self._shortcut: _Shortcut | None = None
        self._shortcuts_wasted = 0
        # A browser would take the request on to the file itself, so there it waits for evidence.
        self._resolves_without_range = address.is_on_hub and not platform.IN_EMSCRIPTEN
        self._is_redirected = False
        self._resolving = JobLock()
        self._refused_token = ""
        self._has_served_ranges = False

    async def get(self, byte_range: str | None, *, from_start: bool = False) -> Answer:
        """A reply with status 200, 206 or 416.

        `from_start` asks the named URL itself: an old redirect would still serve an old version.
        """
        retries = RetryPolicy()
        may_drop_token = self.address.is_on_hub and not self.address.login
        self._obey_offline_mode(self.address)
        while True:
            try:
                answer = await self._attempt(byte_range, from_start=from_start)
            except NoReplyError as error:
                if self.fails_fast and (error.stalled or retries.has_retried):
                    await self._raise_if_down(error)
                await retries.after_silence(self._label, error)
                # Chromium withholds a compressed reply to a range, but not to a plain request.
                if error.is_opaque and retries.is_last_attempt and not self._has_served_ranges:
                    byte_range = None
                continue
            reply = answer.reply
            if reply.status in _USABLE:
                self.fails_fast = False
                self._has_served_ranges |= reply.status == 206
                return answer
            with closing(reply):
                # The Hub refuses even a public file to a token that has expired or been revoked.
                if reply.status == 401 and may_drop_token and self.address.authorization():
                    self._refused_token, may_drop_token = self.address.authorization(), False
                    continue
                if self.fails_fast and reply.status >= 500 and reply.status not in _TRANSIENT:
                    raise OutageError(f"{self._label} gave HTTP {reply.status}.")
                if reply.status not in _TRANSIENT:
                    raise await self.refusal(reply, answer.end)
            failure = f"{self._label} keeps giving HTTP {reply.status}."
            delay = replies.requested_delay(reply.header)
            if reply.status in _CROWDED and await self.client.connections.give_way():
                await retries.after(failure, delay=delay, cost=0)
            elif self.fails_fast and (delay or retries.has_retried):
                raise OutageError(failure)
            elif reply.status == 429:
                await retries.after_rate_limit(failure, delay)
            else:
                await retries.after(failure, delay=delay)

    async def refusal(self, reply: Reply, end: Address) -> Error:
        """The error for a reply from `end` that is of no use."""
        from onnxfs._io.remote.http.refusal import refusal, secrets_in

        sent = self.client.credentials(self.address, self.address)
        secrets = secrets_in(f"{self.address.query}&{end.query}", sent.values())
        return await refusal(reply, self.address, secrets)

    def forget_redirect(self) -> None:
        """It led to another version."""
        self._shortcut = None

    async def _send(self, hop: Address, headers: dict[str, str]) -> Reply:
        self._obey_offline_mode(hop)
        if not self.fails_fast:
            return await self.client.get(hop.url, headers)
        from onnxfs._io.remote.http.outage import promptly

        return await promptly(lambda: self.client.get(hop.url, headers))

    def _obey_offline_mode(self, hop: Address) -> None:
        if (name := hub.offline_variable()) and (hop.is_on_hub or hop.origin in hub.PUBLIC_ORIGINS):
            raise (OutageError if self.fails_fast else TransportError)(
                f"{self._label} cannot be fetched while {name} is set.",
                remedy="Unset it, or pass cache= with a cache that holds the file.",
                cause="offline",
            )

    async def _raise_if_down(self, error: NoReplyError) -> None:
        from onnxfs._io.remote.http.outage import answers_unreadably

        if error.is_opaque and await answers_unreadably(self.address.url):
            self.fails_fast = False
        else:
            raise error.of(self._label, OutageError) from None

    async def _attempt(self, byte_range: str | None, *, from_start: bool) -> Answer:
        while not from_start:
            if shortcut := self._shortcut:
                if answer := await self._take(shortcut, byte_range):
                    return answer
            elif not self._is_redirected or self._shortcuts_wasted >= _MOST_WASTED_SHORTCUTS:
                break
            else:
                # When a link expires, one request renews it for all that are under way.
                async with self._resolving:
                    if not self._shortcut:
                        return await self._resolve(byte_range)
        return await self._resolve(byte_range)

    async def _take(self, shortcut: _Shortcut, byte_range: str | None) -> Answer | None:
        """The answer by way of a shortcut, or None if that no longer serves."""
        try:
            answer = await self._follow(shortcut.address, byte_range)
        except NoReplyError:
            # To a browser, an expired link that lacks CORS headers looks like this too.
            self._abandon(shortcut)
            raise
        if answer.reply.status in _USABLE:
            shortcut.has_worked, self._shortcuts_wasted = True, 0
        elif answer.reply.status not in _TRANSIENT:
            answer.reply.close()
            self._abandon(shortcut)
            return None
        return answer

    async def _resolve(self, byte_range: str | None) -> Answer:
        """Ask the named URL, and remember where it leads."""
        withholds_range = bool(byte_range) and self._resolves_without_range
        answer = await self._follow(self.address, byte_range, withholds_range=withholds_range)
        if answer.reply.status in _USABLE:
            self._is_redirected = answer.end != self.address
            if self._is_redirected and self._shortcuts_wasted < _MOST_WASTED_SHORTCUTS:
                self._shortcut = self._shortcut or _Shortcut(answer.end)
        elif withholds_range and answer.end != self.address and answer.reply.status == 403:
            # The link is good for nothing but the request that it was made for.
            answer.reply.close()
            self._resolves_without_range = False
            return await self._resolve(byte_range)
        return answer

    async def _follow(
        self, hop: Address, byte_range: str | None, *, withholds_range: bool = False
    ) -> Answer:
        commit = None
        for _ in range(_MOST_REDIRECTS):
            headers = self.client.credentials(self.address, hop)
            if headers.get("authorization") == self._refused_token:
                del headers["authorization"]
            if byte_range and not withholds_range:
                headers["range"] = byte_range
            reply = await self._send(hop, headers)
            commit = commit or reply.header("x-repo-commit")
            location = reply.header("location")
            hop = Address.exact(reply.final_url) if reply.final_url else hop
            if reply.status in _REDIRECTS and location:
                reply.close()
                hop = self._next_hop(hop, location)
                # A repository that was renamed redirects to its new name first.
                withholds_range &= hop.is_on_hub and "/resolve/" in hop.path
            elif withholds_range and reply.status == 200:
                reply.close()
                withholds_range, self._resolves_without_range = False, hop != self.address
            else:
                return Answer(reply, hop, commit)
        raise TransportError(f"{self._label} redirects {_MOST_REDIRECTS} times or more.")

    def _next_hop(self, hop: Address, location: str) -> Address:
        try:
            target = Address.exact(urljoin(hop.url, location))
        except (ValueError, TransportError):
            raise TransportError(f"{self._label} redirects to something not a URL.") from None
        if hop.origin.startswith("https:") and not target.origin.startswith("https:"):
            raise TransportError(f"{self._label} redirects from https to an insecure URL.")
        return target

    def _abandon(self, shortcut: _Shortcut) -> None:
        """One that worked has expired. One that never did was bound to its first request."""
        if shortcut is self._shortcut:
            self._shortcut = None
            if not shortcut.has_worked:
                self._shortcuts_wasted += 1
                self._resolves_without_range = self._shortcuts_wasted < _MOST_WASTED_SHORTCUTS

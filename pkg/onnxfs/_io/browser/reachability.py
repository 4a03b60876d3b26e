"""Whether a host answers at all, which a page may learn even where CORS hides the answer."""

from __future__ import annotations

import js
from pyodide.ffi import JsException

from onnxfs._base.waiting import wait_for

_OPTIONS = {"method": "HEAD", "mode": "no-cors", "cache": "no-store", "credentials": "omit"}


async def is_reachable(url: str, seconds: float) -> bool:
    async def ask() -> bool:
        try:
            await js.fetch(url, signal=js.AbortSignal.timeout(round(seconds * 1000)), **_OPTIONS)
        except JsException:
            return False
        return True

    # A blocking XHR cannot tell, and a refusal must not pass for an outage.
    return await wait_for(ask, lambda: bool(js.navigator.onLine))

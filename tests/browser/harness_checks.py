"""Python bodies of harness.spec.js."""

import js
from pyodide.ffi import JsException, can_run_sync
from pyodide.http import pyfetch


async def capabilities(site):
    js_body = (await js.fetch(site.url("LICENSE"))).body
    try:
        byob = bool(js_body.getReader(mode="byob"))
    except JsException:
        byob = False
    return {"main": hasattr(js, "document"), "jspi": can_run_sync(), "byob": byob}


async def visible_range(site, cors):
    site.configure(cors=cors)
    try:
        response = await pyfetch(site.url("LICENSE"), headers={"Range": "bytes=0-2"})
    except OSError:
        return "blocked"
    return [await response.string(), "content-range" in response.headers]

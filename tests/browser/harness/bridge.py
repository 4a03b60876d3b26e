"""The harness's Python side: runs snippets, and imports test modules from the repository."""

import inspect
import json
import pkgutil
import sys
from importlib.util import spec_from_file_location
from pathlib import Path

from js import XMLHttpRequest
from pyodide.code import eval_code_async

SERVED_PACKAGES = ("bench", "tests")
MIRROR = Path("/repository")

namespace = {}


class RepositoryFinder:
    """Fetches each module when it is first imported, into a file that tracebacks can quote."""

    def __init__(self, root_url):
        self.root_url = root_url

    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in SERVED_PACKAGES:
            return None
        stem = name.replace(".", "/")
        for location in (f"{stem}.py", f"{stem}/__init__.py"):
            js_request = XMLHttpRequest.new()
            js_request.open("GET", self.root_url + location, False)
            js_request.send()
            if js_request.status == 200:
                file = MIRROR / location
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(js_request.responseText)
                return spec_from_file_location(name, file)
        return None


def import_from(root_url):
    sys.meta_path.insert(0, RepositoryFinder(root_url))


def revive_site(fields):
    if "controlUrl" not in fields:
        return fields
    from tests.support.site import Site

    return Site(fields["controlUrl"], fields["origin"], fields["otherOrigin"])


async def execute(action, text, plain_json, js_entries):
    arguments = json.loads(plain_json, object_hook=revive_site)
    arguments |= {js_entry[0]: js_entry[1] for js_entry in js_entries}
    if action == "run":
        namespace.update(arguments)
        result = await eval_code_async(inspect.cleandoc(f"\n{text}"), namespace)
    elif action == "call":
        result = pkgutil.resolve_name(text)(**arguments)
        if inspect.isawaitable(result):
            result = await result
    else:
        result = namespace.clear()
    return json.dumps(result, default=lambda numpy_value: numpy_value.tolist())

"""Runs the Python blocks of a page of the manual, in order and in one namespace."""

import ast
import inspect
import re

_BLOCK = re.compile(r"^(<!-- browser -->\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(markdown, *, in_browser=False):
    return [
        code for browser_only, code in _BLOCK.findall(markdown) if in_browser or not browser_only
    ]


async def run_blocks(codes):
    namespace = {}
    for code in codes:
        result = eval(compile(code, "<example>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
        if inspect.iscoroutine(result):
            await result
    return namespace


async def run_in_browser(markdown, model_url):
    import onnxfs

    await onnxfs.save_async(model_url, "model.onnx")
    return sorted(await run_blocks(blocks(markdown, in_browser=True)))

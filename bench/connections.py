"""Fetching a whole model beside the same call on one connection, where more help and where not."""

import argparse
import asyncio
import json
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import product
from statistics import median

from bench import inputs
from bench.hosted import ROOT
from bench.links import download_seconds
from bench.report import line
from bench.whole_model import CALLS, time_calls
from tests.support.server.process import running_server
from tests.support.site import Site

HOSTS = {
    "100 of 1,000 Mbit/s each": {"mbit": 1000, "response_mbit": 100},
    "200 Mbit/s, shared": {"mbit": 200},
}
MODELS = ("minilm, single", "kokoro-quantized, external")
_LATENCY_MS = 40

Timer = Callable[..., dict[str, float]]


def table(samples: int, only: str = "") -> Iterator[str]:
    """Each cell has the time, the time on one connection, and their ratio."""
    yield line(["Host", "Model", "Runtime", "Bare download", *(f"`{name}`" for name in CALLS)])
    yield line([*["---"] * 3, *["--:"] * (len(CALLS) + 1)])
    with running_server() as control_url:
        repository = Site.serve(control_url, ROOT)
        small = repository.url(inputs.path_of("1 kB").relative_to(ROOT).as_posix())
        with chromium(repository) as call:
            in_chromium = partial(call, "bench.whole_model:time_calls")
            timers: dict[str, Timer] = {"native": _natively, "Chromium": in_chromium}
            for row in product(HOSTS, MODELS, timers):
                host, model, runtime = row
                if re.search(only, ", ".join(row)):
                    timer = partial(timers[runtime], warm_up_url=small)
                    yield line([*row, *_cells(control_url, host, model, timer, samples)])


def _cells(control_url: str, host: str, model: str, timer: Timer, samples: int) -> list[str]:
    folder, link = inputs.path_of(model).parent, HOSTS[host]
    serve, one_response = partial(Site.serve, latency_ms=_LATENCY_MS), min(link.values())
    with (
        closing(serve(control_url, folder, **link)) as site,
        # Here a call that reads two files at once gets no more than one connection would.
        closing(serve(control_url, folder, mbit=one_response)) as narrow,
    ):
        stream = sum(
            download_seconds(site.url(file.name), file.stat().st_size, one_response)
            for file in folder.iterdir()
        )
        runs = [timer(url=site.url("model.onnx"), calls=CALLS) for _ in range(samples)]
        # It waits for the link nearly all the time, so one sample is enough.
        alone = timer(url=narrow.url("model.onnx"), calls=CALLS, split=False)
    times = ((median(run[name] for run in runs), alone[name]) for name in CALLS)
    cells = (f"{ours:.2f} s against {one:.2f}, {one / ours:.2f}x" for ours, one in times)
    return [f"{stream:.2f} s", *cells]


def _natively(
    url: str, warm_up_url: str, calls: list[str], *, split: bool = True
) -> dict[str, float]:
    return asyncio.run(time_calls(url, warm_up_url, calls, split=split))


@contextmanager
def chromium(repository: Site, *flags: str) -> Iterator[Timer]:
    """Gives a function that calls `module:function` in a fresh page."""
    command, pipe = ["node", "bench/pages.js", repository.url(), *flags], subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as node:

        def call(function: str, **arguments: object) -> dict[str, float]:
            assert node.stdout
            request = json.dumps([function, arguments])
            print(request, file=node.stdin, flush=True)
            return dict(json.loads(node.stdout.readline()))

        yield call


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.connections", description=__doc__)
    parser.add_argument("--samples", type=int, default=1)
    parser.add_argument("--only", default="", help="a pattern for 'host, model, runtime'")
    for text in table(**vars(parser.parse_args())):
        print(text, flush=True)

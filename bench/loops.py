"""One step of a model from Python, against hand-written JavaScript on the same runtime."""

import argparse
from collections.abc import Iterator, Sequence

from bench import inputs
from bench.hosted import ROOT, Host
from bench.report import line
from tests.support.server.process import running_server
from tests.support.site import Site

RUNTIMES = ("node", "chromium")


def table(samples: int, runtimes: Sequence[str] = RUNTIMES) -> Iterator[str]:
    """Both sides have one thread, and take their samples in turn."""
    yield line(["One step, in ms", "Runtime", "onnxfs", "JavaScript", "Lead"])
    yield line(["---", "---", "--:", "--:", "--:"])
    minilm = inputs.path_of("minilm, single")
    with running_server() as control_url:
        repository = Site.serve(control_url, ROOT)
        for runtime in runtimes:
            places = {"root": f"{ROOT.as_uri()}/", "minilm": str(minilm)}
            if runtime == "chromium":
                url = repository.url(minilm.relative_to(ROOT).as_posix())
                places = {"root": repository.url(), "minilm": url}
            host = Host(runtime, repository)
            timings = host.call("loops_in_pyodide:timings", samples=samples, **places)
            for name, (ours, by_hand) in timings.items():
                times = (f"{seconds * 1e3:.3g}" for seconds in (ours, by_hand))
                yield line([name, runtime, *times, f"{by_hand / ours:.2f}x"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=7)
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=RUNTIMES)
    for text in table(**vars(parser.parse_args())):
        print(text, flush=True)

"""Listing a remote model beside downloading it, over throttled links."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

import urllib3

import onnxfs
from bench import inputs
from bench.hosted import Host
from bench.report import line
from bench.work import time_listing
from tests.support.site import Site

LINKS = [(40, 100), (5, 1000), (150, 20)]
"""Milliseconds of latency, and Mbit/s."""

_SAMPLE_SECONDS = 2
_LONG_SECONDS = 30
"""A listing that goes with so long a download is timed once: the link sets its time."""


def table(control_url: str, paths: dict[str, Path], chromium: Host, samples: int) -> Iterator[str]:
    yield line(["Link", "Model", "Download", "Native", "Chromium", "`load_weights`"])
    yield line(["---", "---", *["--:"] * 4])
    for latency_ms, mbit in LINKS:
        for name, path in paths.items():
            site = Site.serve(control_url, path.parent, latency_ms=latency_ms, mbit=mbit)
            url, size = site.url(path.name), path.stat().st_size
            download = download_seconds(url, size, mbit)
            runs = samples if download < _LONG_SECONDS else 1
            native = [asyncio.run(time_listing(url)) for _ in range(runs)]
            browser = chromium.call("listings", url=url, samples=runs)
            cells = [_cell(found, download, size) for found in (native, browser)]
            share = f"{download / _load_seconds(url):.0%}" if download < 8 else ""
            yield line(
                [f"{latency_ms} ms, {mbit} Mbit/s", name, f"{download:.2f} s", *cells, share]
            )
            site.close()


def single_files() -> dict[str, Path]:
    names = [name for name in inputs.REAL if name.endswith("single")]
    return {name: inputs.path_of(name) for name in (*names, "Constant nodes", "4-bit")}


def download_seconds(url: str, size: int, mbit: int) -> float:
    """A bare fetch. One that would take long is timed on its start, and scaled up."""
    part = min(size, _SAMPLE_SECONDS * mbit * 125_000)
    started = perf_counter()
    response = urllib3.request(
        "GET", url, headers={"range": f"bytes=0-{part - 1}"}, preload_content=False
    )
    replied = perf_counter()
    for _ in response.stream(1 << 18):
        pass
    return replied - started + (perf_counter() - replied) * size / part


def _load_seconds(url: str) -> float:
    started = perf_counter()
    onnxfs.load_weights(url)
    return perf_counter() - started


def _cell(runs: list[dict[str, float]], download: float, size: int) -> str:
    seconds, requests, received = (median(run[key] for run in runs) for key in runs[0])
    return f"{download / seconds:.1f}x, {requests:.0f}, {received / size:.1%}"

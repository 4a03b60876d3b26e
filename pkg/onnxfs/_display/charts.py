"""A histogram and a heat map as HTML that needs no script and no plotting library."""

from __future__ import annotations

import zlib
from base64 import b64encode
from struct import pack

import numpy as np

from onnxfs._display.wording import number

_WIDTH, _HEIGHT = 240, 150
_SHORTEST_SIDE = 24
_COLD, _NEUTRAL, _HOT = (33, 102, 172), (240, 240, 240), (190, 40, 43)


def histogram(counts: list[int], edges: list[float]) -> str:
    tallest = max(counts)
    bars = []
    for index, count in enumerate(counts):
        if count:
            # An outlier is what one looks for, so no bar is too short to see.
            height = max(_HEIGHT * count / tallest, 1.5)
            bars.append(
                f'<rect x="{index}" y="{_HEIGHT - height:.1f}" width=".9" height="{height:.1f}">'
                f"<title>{number(edges[index])} to {number(edges[index + 1])}: {count:,}</title>"
                "</rect>"
            )
    svg = (
        f'<svg role="img" aria-label="Histogram" viewBox="0 0 {len(counts)} {_HEIGHT}" '
        f'preserveAspectRatio="none" fill="#4a8fd4" style="display:block;width:100%;'
        f'height:{_HEIGHT}px;border-bottom:1px solid #888">{"".join(bars)}</svg>'
    )
    return _figure(svg, number(edges[0]), "", number(edges[-1]))


def heat(means: list[list[float]]) -> str:
    """Blue below zero and red above."""
    matrix = np.array(means)
    reach = float(np.abs(matrix).max())
    shades = matrix / (reach or 1)
    channels = [
        np.interp(shades, (-1, 0, 1), stops) for stops in zip(_COLD, _NEUTRAL, _HOT, strict=True)
    ]
    png = _png(np.stack(channels, axis=-1).round().astype(np.uint8))
    rows, columns = matrix.shape
    zoom = min(_WIDTH / columns, _HEIGHT / rows)
    width, height = (max(round(side * zoom), _SHORTEST_SIDE) for side in (columns, rows))
    image = (
        f'<img alt="Heat map" src="data:image/png;base64,{b64encode(png).decode()}" '
        f'style="display:block;margin:auto;width:{width}px;height:{height}px;'
        'image-rendering:pixelated">'
    )
    ramp = f"background:linear-gradient(to right,rgb{_COLD},rgb{_NEUTRAL},rgb{_HOT});height:6px"
    return _figure(image, number(-reach), ramp, number(reach))


def _figure(picture: str, low: str, between_style: str, high: str) -> str:
    return (
        f'<div style="width:{_WIDTH}px;max-width:100%">{picture}'
        '<div style="display:flex;gap:8px;align-items:center;font-size:11px;margin-top:3px">'
        f'<span>{low}</span><span style="flex:1;{between_style}"></span><span>{high}</span>'
        "</div></div>"
    )


def _png(pixels: np.ndarray) -> bytes:
    height, width, _ = pixels.shape
    unfiltered_rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    chunks = (
        b"IHDR" + pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),  # 8-bit RGB
        b"IDAT" + zlib.compress(unfiltered_rows),
        b"IEND",
    )
    framed = (
        pack(">I", len(chunk) - 4) + chunk + pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)

"""Drives the scanner by hand."""

from onnxfs import Error
from onnxfs._format.scanner import Scanner


def scanned(data, extra):
    """A finished scanner that was given `extra` bytes more than it asked for each time."""
    scanner = Scanner(len(data))
    while scanner.needed:
        scanner.feed(data[scanner.position : scanner.position + scanner.needed + extra])
    return scanner


def outcome(data, extra):
    """All that a scan finds, or None if it refuses."""
    try:
        scanner = scanned(data, extra)
    except Error:
        return None
    outline = scanner.outline()
    parts = list(outline.parts(0, len(data)))
    assert b"".join(p if isinstance(p, bytes) else data[slice(*p)] for p in parts) == data
    return parts, outline.graph_spans, scanner.holes


def assert_cuts_do_not_matter(data):
    """No extra bytes is the least a scanner takes: one header, or one field that it holds."""
    whole = outcome(data, len(data))
    for extra in (0, 1, 100):
        assert outcome(data, extra) == whole

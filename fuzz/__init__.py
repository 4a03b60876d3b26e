"""Fuzz targets. Each module has `seeds()`, and a `check(data)` that raises on a fault."""

TARGETS = ("scanner", "rewriter", "location", "replies")

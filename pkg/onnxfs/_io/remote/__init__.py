"""Files across a network: over HTTP, or in any store that fsspec knows."""

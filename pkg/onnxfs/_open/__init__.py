"""Opening a model: from the caller's arguments to its catalog and its files."""

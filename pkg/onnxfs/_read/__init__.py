"""Reading tensors from an opened model's files."""

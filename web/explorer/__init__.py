"""What the model explorer's page asks of onnxfs. Every answer is plain data."""

from explorer.service import Service

__all__ = ["Service"]

"""The ONNX wire format, as pure functions of bytes. Nothing here does I/O."""

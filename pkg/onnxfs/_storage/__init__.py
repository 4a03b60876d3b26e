"""Where bytes come from: pinned sources and contained directories. Nothing here knows ONNX."""

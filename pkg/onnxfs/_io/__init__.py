"""Where bytes come from: opened sources and contained directories. Nothing here knows ONNX."""

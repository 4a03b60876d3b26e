"""The bridge to onnxruntime-web."""

"""To and from the objects of onnx."""

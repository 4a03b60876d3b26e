"""The public objects, and the bridges to onnx and ONNX Runtime."""

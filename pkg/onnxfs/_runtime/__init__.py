"""Runs a model in onnxruntime, or in Pyodide in onnxruntime-web."""

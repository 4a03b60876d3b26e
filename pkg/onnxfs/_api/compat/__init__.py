"""The module `onnxruntime` that Pyodide gets: onnxruntime's interface over `Session`."""

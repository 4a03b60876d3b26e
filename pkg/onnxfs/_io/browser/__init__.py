"""Blobs, Files and other JavaScript values as sources. Only Pyodide imports these."""

"""Storage that only Pyodide has. These modules may import `js` and `pyodide`."""

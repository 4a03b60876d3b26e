import { runPython } from "../support/site.js";

export const CHECKS = "tests.browser.remote_checks";
export const PATHS = ["single/model.onnx", "external/model.onnx"];

/** Run statements with tests/io/remote/models.py and `folder` in scope. */
export function withModels(folder, statements) {
  const start = "import pathlib, sys; folder = pathlib.Path(sys.argv[1])";
  const code = `${start}; from tests.io.remote.models import *; ${statements}`;
  runPython("-c", code, folder);
}

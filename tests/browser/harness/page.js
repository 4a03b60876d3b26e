// What any browser driver sees of index.html, with the repository as the site's root:
//
//   await harness.boot({ where: "worker", onnx: false, jspi: true, byob: true, wheel: true });
//   await harness.run("x + 1", { x: 1 });
//   await harness.call("tests.browser.module:function", { x: 1 });

import { interpreter } from "./interpreter.js";

let invoke = (method, ...args) => interpreter[method](...args);

function startWorker() {
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  const crashed = new Promise((_, reject) => {
    worker.onerror = (event) => reject(new Error(event.message ?? "the worker did not load"));
  });
  return (method, ...args) => {
    const { port1, port2 } = new MessageChannel();
    worker.postMessage({ method, args }, [port2]);
    const answered = new Promise((resolve, reject) => {
      port1.onmessage = ({ data }) =>
        "error" in data ? reject(new Error(data.error)) : resolve(data.result);
    });
    return Promise.race([answered, crashed]);
  };
}

globalThis.harness = {
  boot({ where = "worker", ...options } = {}) {
    if (where === "worker") invoke = startWorker();
    return invoke("boot", options);
  },
  run: (code, args = {}) => invoke("execute", "run", code, args),
  call: (target, args = {}) => invoke("execute", "call", target, args),
  reset: () => invoke("execute", "reset", "", {}),
};

import { interpreter } from "./interpreter.js";

self.onmessage = async ({ data: { method, args }, ports: [port] }) => {
  try {
    port.postMessage({ result: await interpreter[method](...args) });
  } catch (error) {
    port.postMessage({ error: error.message ?? String(error) });
  }
};

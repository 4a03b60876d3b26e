// The page's side of the worker: calls that can be cancelled, and the events between them.

// Inference cannot be interrupted, so a worker that is still at it this long after is replaced.
const STOP_TIMEOUT_MS = 3000;

/** Emits "ready", "traffic", "wholeDownload", "restart" and "crash", with any payload as `detail`. */
class Python extends EventTarget {
  #worker;
  #ready;
  #calls = new Map();
  #lastCall = 0;

  constructor() {
    super();
    this.#start();
  }

  /** Rejects with a problem that `problemCard` can show, or with the signal's reason. */
  async call(method, args = {}, signal = new AbortController().signal) {
    signal.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers();
    signal.addEventListener("abort", () => reject(signal.reason));
    await Promise.race([this.#ready, promise]);

    const call = ++this.#lastCall;
    this.#calls.set(call, { method, resolve, reject });
    this.#worker.postMessage({ call, method, args });
    signal.addEventListener("abort", () => this.#cancel(call));
    return promise;
  }

  on(type, listener) {
    this.addEventListener(type, ({ detail }) => listener(detail));
  }

  #start() {
    const { promise, resolve, reject } = Promise.withResolvers();
    this.#ready = promise;
    promise.then(
      () => this.#emit("ready"),
      (problem) => this.#emit("crash", problem),
    );
    this.#worker = new Worker(new URL("../worker.js", import.meta.url), { type: "module" });
    this.#worker.onmessage = ({ data }) => (data.isReady ? resolve() : this.#receive(data));
    this.#worker.onerror = ({ message = "The worker could not be loaded." }) => {
      const problem = { title: "Python stopped", message, remedy: "Reload the page." };
      reject(problem);
      this.#abandonCalls(problem);
    };
  }

  #receive({ traffic, isWholeDownload, call, result, problem }) {
    if (isWholeDownload) return this.#emit("wholeDownload");
    if (traffic) return this.#emit("traffic", traffic);
    const pending = this.#calls.get(call);
    this.#calls.delete(call);
    if (problem) pending?.reject(problem);
    else pending?.resolve(result);
  }

  #cancel(call) {
    if (!this.#calls.has(call)) return;
    this.#worker.postMessage({ call });
    setTimeout(() => this.#calls.get(call)?.method === "run" && this.#restart(), STOP_TIMEOUT_MS);
  }

  #restart() {
    this.#worker.terminate();
    this.#start();
    this.#abandonCalls({
      title: "Interrupted",
      message: "Python was restarted to stop a run.",
      remedy: "Try again.",
    });
    this.#emit("restart");
  }

  #abandonCalls(problem) {
    for (const { reject } of this.#calls.values()) reject(problem);
    this.#calls.clear();
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

export const python = new Python();

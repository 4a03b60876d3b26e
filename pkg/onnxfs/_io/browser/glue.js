// The parts of reading that Python cannot do fast: moving body chunks into place.
// Evaluates to a function of a small Python buffer, through which it finds Python's heap.
(anchor) => {
  const CHUNK = 2 << 20;
  let heapBytes = new Uint8Array(0);
  let arrivals = 0; // Replies and chunks, of all requests.

  // Growing the heap detaches every view of it, and it may grow during any await.
  const heap = () => {
    if (heapBytes.byteLength === 0) {
      const buffer = anchor.getBuffer();
      heapBytes = new Uint8Array(buffer.data.buffer);
      buffer.release();
    }
    return heapBytes;
  };

  // Bytes on their way into place. Moves come as a flat list, four entries each:
  // bytes to skip, the array to write to (none for the heap), where in it, and how many.
  class Body {
    #moves = [];
    #move = 0;
    #pending;
    #reader;
    #spare;
    #closed = false;
    #stop;
    #timeout;
    consumed = 0;
    failure = "";

    constructor(content, timeout = 0, stop = () => {}) {
      this.#timeout = timeout;
      this.#stop = stop;
      this.#pending = content instanceof Uint8Array ? content : new Uint8Array(0);
      if (!content?.getReader) return;
      try {
        this.#reader = content.getReader({ mode: "byob" });
        this.#spare = new ArrayBuffer(0);
      } catch {
        this.#reader = content.getReader();
      }
    }

    // Starts the moves with the bytes already here. True if there is nothing to wait for.
    begin(moves) {
      this.#moves = moves;
      this.#move = 0;
      return this.#drain() || !this.#reader;
    }

    // Never rejects: a body that breaks off sets `failure`.
    async finish() {
      const progress = () => this.consumed;
      const watchdog = new Watchdog(this.#timeout, () => this.close("stall"), progress);
      try {
        do {
          const { value, done } = await this.#read();
          // Once closed, the memory that the moves point to may belong to something else.
          if (done || this.#closed) break;
          if (this.#spare) this.#spare = value.buffer;
          this.#pending = value;
          arrivals++;
        } while (!this.#drain());
      } catch (error) {
        this.failure ||= error.name;
      }
      watchdog.stop();
    }

    close(failure = "") {
      this.#closed = true;
      this.failure ||= failure;
      this.#reader?.cancel().catch(() => {});
      this.#stop();
    }

    #read() {
      if (!this.#spare) return this.#reader.read();
      // Most requests are small, so the buffer grows only with what is asked for.
      const wanted = Math.min(this.#remaining(), CHUNK);
      if (this.#spare.byteLength < wanted) this.#spare = new ArrayBuffer(wanted);
      return this.#reader.read(new Uint8Array(this.#spare));
    }

    #remaining() {
      let size = 0;
      for (let at = this.#move; at < this.#moves.length && size < CHUNK; at += 4) {
        size += this.#moves[at] + this.#moves[at + 3];
      }
      return size;
    }

    #drain() {
      const moves = this.#moves;
      for (; this.#move < moves.length; this.#move += 4) {
        const at = this.#move;
        moves[at] -= this.#take(moves[at]).length;
        const part = this.#take(moves[at + 3]);
        if (part.length) (moves[at + 1] ?? heap()).set(part, moves[at + 2]);
        moves[at + 2] += part.length;
        moves[at + 3] -= part.length;
        if (moves[at] || moves[at + 3]) return false;
      }
      return true;
    }

    #take(size) {
      const part = this.#pending.subarray(0, size);
      this.#pending = this.#pending.subarray(part.length);
      this.consumed += part.length;
      return part;
    }
  }

  // Counts silent ticks and not time, so that a busy thread is not taken for a silent host.
  class Watchdog {
    #silentTicks = 0;
    #timer;

    constructor(milliseconds, onSilence, progress) {
      let seen = progress();
      const tick = () => {
        this.#silentTicks = seen === progress() ? this.#silentTicks + 1 : 0;
        seen = progress();
        if (this.#silentTicks === 4) onSilence();
      };
      if (milliseconds) this.#timer = setInterval(tick, milliseconds / 4);
    }

    stop() {
      clearInterval(this.#timer);
    }
  }

  // Chromium fails requests outright once a page has too many waiting.
  class Gate {
    #free = 128;
    #queue = [];

    async pass(action) {
      if (this.#free) this.#free--;
      else await new Promise((resolve) => this.#queue.push(resolve));
      try {
        return await action();
      } finally {
        if (this.#queue.length) this.#queue.shift()();
        else this.#free++;
      }
    }
  }

  const gate = new Gate();
  const isOtherOrigin = (url) => new URL(url).origin !== globalThis.origin;

  class Request {
    #controller = new AbortController();
    status = 0;
    finalUrl = "";
    hidesHeaders = false;
    streams = true;
    failure = "";

    constructor(url, headers, timeout) {
      Object.assign(this, { url, headers, timeout });
    }

    // Never rejects: a request that gets no reply sets `failure`.
    send(redirect) {
      return gate.pass(() => this.#fetch(redirect));
    }

    async #fetch(redirect) {
      // While other requests get on, this one may just be waiting for one of their connections.
      const progress = () => arrivals;
      const watchdog = new Watchdog(this.timeout, () => this.abort("stall"), progress);
      const { headers } = this;
      try {
        // Chromium's cache lock would run ranges of one URL one after another.
        const options = { headers, redirect, cache: "no-store", signal: this.#controller.signal };
        const response = await fetch(this.url, options);
        arrivals++;
        if (response.type === "opaqueredirect") this.failure = "redirect";
        this.status = response.status;
        this.finalUrl = response.redirected ? response.url : "";
        this.hidesHeaders = response.type === "cors" && "location" in globalThis;
        this.header = (name) => response.headers.get(name) ?? undefined;
        this.body = new Body(response.body, this.timeout, () => this.abort());
      } catch (error) {
        this.failure ||= error.name;
      }
      watchdog.stop();
    }

    // Only a worker may do this, and it gets the whole body at once.
    // XHR cannot opt out of the HTTP cache, which serves old versions and cuts ranges short.
    // A query of our own gets past it with no preflight. A signed URL needs a header instead.
    sendBlocking(range) {
      const headers = this.headers.map(([name, value]) => [name, name === "range" ? range : value]);
      const hasQuery = this.url.includes("?");
      const query = `${hasQuery ? "&" : "?"}onnxfs=${Math.random()}`;
      let xhr;
      if (hasQuery) {
        xhr = this.#xhr(this.url, [...headers, ["cache-control", "no-cache"]]);
        if (!xhr && this.failure !== "stall") {
          // The header is refused. Some signatures cover only the parameters that they know.
          xhr = this.#xhr(this.url + query, headers);
          const isRefused = xhr ? [400, 401, 403].includes(xhr.status) : this.failure !== "stall";
          if (isRefused) xhr = this.#xhr(this.url, headers);
        }
      } else {
        xhr = this.#xhr(this.url.startsWith("blob:") ? this.url : this.url + query, headers);
      }
      if (!xhr) return;
      const lines = xhr.getAllResponseHeaders().split("\r\n");
      const line = (name) => lines.find((text) => text.startsWith(`${name}: `));
      this.status = xhr.status;
      this.streams = false;
      this.hidesHeaders = isOtherOrigin(xhr.responseURL);
      this.header = (name) => line(name)?.slice(name.length + 2);
      this.body = new Body(new Uint8Array(xhr.response));
    }

    #xhr(url, headers) {
      const xhr = new XMLHttpRequest();
      try {
        xhr.open("GET", url, false);
        xhr.responseType = "arraybuffer";
        xhr.timeout = this.timeout;
        for (const [name, value] of headers) xhr.setRequestHeader(name, value);
        xhr.send();
        this.failure = "";
        return xhr;
      } catch (error) {
        this.failure = error.name === "TimeoutError" ? "stall" : error.name;
      }
    }

    abort(failure = "") {
      this.failure ||= failure;
      this.#controller.abort();
    }
  }

  const bytesOf = (data) =>
    ArrayBuffer.isView(data)
      ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
      : new Uint8Array(data);

  return {
    request: (url, headers, timeout) => new Request(url, headers, timeout),
    bytesOf,
    bytesBody: (bytes, start, stop) => new Body(bytes.subarray(start, stop)),
    blobBody: (blob, start, stop) => new Body(blob.slice(start, stop).stream()),
    blobBodyBlocking: (blob, start, stop) =>
      new Body(bytesOf(new FileReaderSync().readAsArrayBuffer(blob.slice(start, stop)))),
    kindOf: (value) => Object.prototype.toString.call(value).slice(8, -1),
  };
};

// Each file as a strip of cells that light up when their bytes arrive.

import { byId, el } from "./dom.js";
import { bytes, bytesOf, percent, plural } from "./format.js";

const sum = (strips, field) => strips.reduce((total, strip) => total + strip[field], 0);

export class ByteMap {
  #strips = [];
  #tensors = [];
  #selected;
  #onPick;

  constructor(onPick) {
    this.#onPick = onPick;
  }

  clear() {
    this.#strips = [];
    this.#tensors = [];
    this.#selected = undefined;
    byId("strips").replaceChildren();
    byId("traffic").textContent = "Waiting for the first bytes…";
    byId("traffic-share").textContent = "";
  }

  setTensors(tensors) {
    this.#tensors = tensors.filter((tensor) => tensor.place);
  }

  select(tensor) {
    this.#selected = tensor;
    for (const strip of this.#strips) this.#paint(strip);
  }

  update({ strips, requests, bytes: moved, isRemote }) {
    if (!strips.length) return;
    // The last report of the model before this one may have come late.
    for (const { figure } of this.#strips.splice(strips.length)) figure.remove();
    strips.forEach((picture, number) => {
      this.#strips[number] ??= this.#addStrip(number, picture.shades.length);
      this.#paint(Object.assign(this.#strips[number], picture));
    });
    const [arrived, size] = [sum(strips, "arrived"), sum(strips, "size")];
    const [verb, unit] = isRemote ? ["Fetched", "request"] : ["Read", "read"];
    const repeats = moved > 1.1 * arrived ? ` · ${bytes(moved)} with repeats` : "";
    byId("traffic").textContent = `${verb} ${bytesOf(arrived, size)} in ${plural(requests, unit)}`;
    byId("traffic-share").textContent = percent(arrived / size) + repeats;
  }

  #addStrip(number, length) {
    const cells = Array.from({ length }, () => el("i"));
    const strip = { number, cells, label: el("code"), amount: el("span"), hint: el("code.hint") };
    const grid = el("div.cells", { ariaHidden: "true" }, cells);
    const tensorUnder = ({ target }) => this.#tensorIn(strip, cells.indexOf(target));
    grid.onpointerover = (event) => {
      if (event.target !== grid) strip.hint.textContent = tensorUnder(event)?.key ?? "";
    };
    grid.onpointerleave = () => strip.hint.replaceChildren();
    grid.onclick = (event) => {
      const tensor = tensorUnder(event);
      if (tensor) this.#onPick(tensor);
    };
    const caption = el("figcaption", strip.label, strip.hint, strip.amount);
    strip.figure = el("figure.strip", caption, grid);
    byId("strips").append(strip.figure);
    return strip;
  }

  #paint(strip) {
    strip.label.textContent = strip.name;
    strip.amount.textContent = bytesOf(strip.arrived, strip.size);
    strip.cells.forEach((cell, index) => {
      const isSelected = this.#selected && overlap(this.#selected, strip, index) > 0;
      const className = `shade-${strip.shades[index]}${isSelected ? " selected" : ""}`;
      if (cell.className !== className) cell.className = className;
    });
  }

  /** The tensor that fills most of a cell. */
  #tensorIn(strip, index) {
    const share = (tensor) => (tensor ? overlap(tensor, strip, index) : 0);
    return this.#tensors.reduce((best, next) => (share(next) > share(best) ? next : best), null);
  }
}

function overlap({ place: [number, start] = [], bytes: length }, strip, index) {
  if (number !== strip.number) return 0;
  const width = strip.size / strip.cells.length;
  return Math.min(start + length, (index + 1) * width) - Math.max(start, index * width);
}

// The tensor table. Only the rows in view exist, so its length costs nothing.

import { bar, byId, el, typeBadge } from "./dom.js";
import { bytes, count, plural } from "./format.js";
import { Abbreviator } from "./names.js";

const ROW_HEIGHT = 34;
const SPARE_ROWS = 8;

const collate = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = {
  position: (a, b) => a.position - b.position,
  key: (a, b) => collate(a.key, b.key),
  dtype: (a, b) => collate(a.dtype, b.dtype),
  size: (a, b) => a.size - b.size,
  bytes: (a, b) => a.bytes - b.bytes,
};
const LARGEST_FIRST = ["size", "bytes"];
/** A shape in any common spelling, such as 3x4, 3 × 4 or [3, 4]. */
const SHAPE = /(?<=^|\s)[[(]?\d+(\s*[x×*,]\s*\d+)+[\])]?(?=\s|$)/g;

const shapeWord = (sizes) => `×${sizes.join("×")}×`;

export class TensorTable {
  #grid = byId("grid");
  #viewport = byId("viewport");
  #rows = byId("rows");
  #search = byId("search");
  #sorted = [];
  #shown = [];
  #largest = 0;
  #abbreviator;
  #order;
  #cursor = 0;
  #selected;
  #onPick;

  constructor(onPick) {
    this.#onPick = onPick;
    this.#grid.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    this.#viewport.onscroll = () => this.#render();
    new ResizeObserver(() => this.#render()).observe(this.#viewport);
    this.#grid.onkeydown = (event) => event.target === this.#grid && this.#press(event);
    this.#search.oninput = () => this.#filter();
    this.#search.onkeydown = (event) => {
      if (event.key === "Enter") this.#pick(0);
      if (event.key === "ArrowDown") this.#grid.focus();
    };
    for (const header of this.#headers) {
      header.firstElementChild.onclick = () => this.#sort(header.dataset.order);
    }
  }

  show(tensors) {
    this.#sorted = tensors;
    tensors.forEach((tensor, position) => {
      tensor.position = position;
      tensor.words =
        `${tensor.key} ${tensor.dtype} ${tensor.shape} ${shapeWord(tensor.dims)}`.toLowerCase();
    });
    this.#abbreviator = new Abbreviator(tensors.map(({ key }) => key));
    this.#largest = tensors.reduce((most, tensor) => Math.max(most, tensor.bytes), 1);
    this.#search.value = "";
    this.#order = this.#selected = undefined;
    this.#sort("bytes");
  }

  select(tensor) {
    this.#selected = tensor;
    const index = this.#shown.indexOf(tensor);
    if (index >= 0) this.#moveTo(index);
    else this.#render();
  }

  get #headers() {
    return this.#grid.querySelectorAll("[data-order]");
  }

  #sort(column) {
    const first = LARGEST_FIRST.includes(column) ? -1 : 1;
    const sign = this.#order?.column === column ? -this.#order.sign : first;
    this.#order = { column, sign };
    this.#sorted = this.#sorted.toSorted(
      (a, b) => sign * ORDERS[column](a, b) || ORDERS.position(a, b),
    );
    const direction = sign > 0 ? "ascending" : "descending";
    for (const header of this.#headers) {
      header.ariaSort = header.dataset.order === column ? direction : null;
    }
    this.#filter();
  }

  #filter() {
    const query = this.#search.value.toLowerCase();
    const terms = query.replace(SHAPE, (shape) => shapeWord(shape.match(/\d+/g))).split(/\s+/);
    this.#shown = this.#sorted.filter(({ words }) => terms.every((term) => words.includes(term)));
    const [shown, all] = [this.#shown.length, this.#sorted.length];
    const size = this.#shown.reduce((total, tensor) => total + tensor.bytes, 0);
    const some = shown < all ? `${count(shown)} of ` : "";
    byId("tensor-count").textContent = `${some}${plural(all, "tensor")} · ${bytes(size)}`;
    byId("no-tensors").hidden = shown > 0;
    this.#grid.ariaRowCount = shown + 1;
    this.#rows.style.height = `${shown * ROW_HEIGHT}px`;
    this.#moveTo(0);
  }

  #press(event) {
    const page = Math.floor(this.#viewport.clientHeight / ROW_HEIGHT);
    const all = this.#shown.length;
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: all,
      Home: -all,
    };
    if (event.key in steps) this.#moveTo(this.#cursor + steps[event.key]);
    else if (event.key === "Enter" || event.key === " ") this.#pick(this.#cursor);
    else return;
    event.preventDefault();
  }

  #pick(index) {
    if (this.#shown[index]) this.#onPick(this.#shown[index]);
  }

  #moveTo(index) {
    this.#cursor = Math.max(Math.min(index, this.#shown.length - 1), 0);
    const top = this.#cursor * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.#viewport;
    this.#viewport.scrollTop = Math.min(Math.max(scrollTop, top + ROW_HEIGHT - clientHeight), top);
    this.#render();
  }

  #render() {
    const { scrollTop, clientHeight } = this.#viewport;
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const last = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
    const rows = this.#shown.slice(first, last).map((tensor, at) => this.#row(tensor, first + at));
    this.#rows.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.#rows.replaceChildren(...rows);
    this.#grid.setAttribute("aria-activedescendant", `row-${this.#cursor}`);
    this.#fitNames();
  }

  #fitNames() {
    const cells = [...this.#rows.querySelectorAll(".key")];
    const cut = cells.filter((cell) => cell.scrollWidth > cell.clientWidth);
    if (!cut.length) return;
    // Every letter of a name is as wide as any other.
    const [{ clientWidth, scrollWidth, textContent }] = cut;
    const room = Math.floor((clientWidth / scrollWidth) * textContent.length);
    for (const cell of cut) cell.textContent = this.#abbreviator.shorten(cell.textContent, room);
  }

  #row(tensor, index) {
    const cell = (selector, ...content) => el(selector, { role: "gridcell" }, ...content);
    return el(
      index === this.#cursor ? "div.row.cursor" : "div.row",
      {
        id: `row-${index}`,
        role: "row",
        title: tensor.key,
        ariaRowIndex: index + 2,
        ariaSelected: tensor === this.#selected,
        onclick: () => this.#pick(index),
      },
      cell("span.position", count(tensor.position + 1)),
      cell("code.key", tensor.key),
      cell("span.dtype", typeBadge(tensor.dtype)),
      cell("span.shape", tensor.shape),
      cell("span.bytes", bytes(tensor.bytes), bar(tensor.bytes / this.#largest)),
    );
  }
}

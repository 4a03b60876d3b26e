// A tensor's histogram and heat map.

import { bar, el } from "./dom.js";
import { numbersWithin, plural } from "./format.js";

// Drawn with an alpha over the card, so that the same pixels suit both themes.
const BELOW = [47, 125, 246];
const ABOVE = [244, 104, 44];

export function histogram({ histogram: counts, edges }) {
  const tallest = Math.max(...counts);
  if (!(tallest > 0)) return null;
  const number = numbersWithin(edges[0], edges.at(-1));
  const plot = el("div.histogram", { role: "img", ariaLabel: "Histogram" });
  const isLog = el("input", { type: "checkbox", onchange: draw });

  function draw() {
    const scale = isLog.checked ? Math.log1p : Number;
    const bars = counts.map((amount, bin) => {
      const title = `${number(edges[bin])} to ${number(edges[bin + 1])}: ${plural(amount, "value")}`;
      return bar(amount && Math.max(scale(amount) / scale(tallest), 0.015), { title });
    });
    plot.replaceChildren(...bars);
  }

  draw();
  const ticks = [edges[0], edges[edges.length >> 1], edges.at(-1)];
  return chart("Histogram", el("label", isLog, "Log scale"), plot, axis(ticks.map(number)));
}

export function heatMap({ heatMap: map, size }, dims) {
  if (!map) return null;
  const { shape, centre, reach, means } = map;
  const [rows, columns] = shape;
  const number = numbersWithin(centre - reach, centre + reach);
  const image = new ImageData(columns, rows);
  means.forEach((mean, cell) => {
    const strength = Math.min(Math.abs(mean - centre) / reach, 1);
    image.data.set([...(mean < centre ? BELOW : ABOVE), 255 * strength], 4 * cell);
  });
  const canvas = el("canvas.heat-map", {
    width: columns,
    height: rows,
    role: "img",
    ariaLabel: "Heat map",
  });
  canvas.style.aspectRatio = Math.min(Math.max(columns / rows, 2), 12);
  canvas.getContext("2d").putImageData(image, 0, 0);

  const caption = `${rows} × ${columns} ${means.length < size ? "block means" : "values"}`;
  const note = el("span", caption);
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const cell = (share, length) => Math.min(Math.max(Math.floor(share * length), 0), length - 1);
    const row = cell(offsetY / canvas.clientHeight, rows);
    const column = cell(offsetX / canvas.clientWidth, columns);
    const [first, last] = corners(dims, size, shape, row, column);
    const place = first === last ? `${first}:` : `${first} to ${last}: mean`;
    note.textContent = `${place} ${number(means[row * columns + column])}`;
  };
  canvas.onpointerleave = () => note.replaceChildren(caption);
  const key = axis([number(centre - reach), el("i.ramp"), number(centre + reach)]);
  return chart("Heat map", note, canvas, key);
}

/** The indices of a block's first and last values. `Summary.heat_map` says how blocks are cut. */
function corners(dims, size, [rows, columns], row, column) {
  const height = rows > 1 ? dims.find((length) => length > 1) : 1;
  const width = size / height;
  const top = (block) => Math.floor((block * height) / rows);
  const left = (block) => Math.floor((block * width) / columns);
  const positions = [
    top(row) * width + left(column),
    (top(row + 1) - 1) * width + left(column + 1) - 1,
  ];
  return positions.map((position) => {
    let stride = size;
    const index = dims.map((length) => {
      stride /= length;
      return Math.floor(position / stride) % length;
    });
    return `[${index.join(", ")}]`;
  });
}

function chart(title, aside, ...content) {
  return el("figure.chart", el("figcaption", el("h3", title), aside), content);
}

function axis(labels) {
  return el(
    "div.axis",
    labels.map((label) => el("span", label)),
  );
}

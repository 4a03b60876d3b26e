// Numbers as people read them.

const UNITS = ["B", "kB", "MB", "GB", "TB"];
const formatter = (options) => new Intl.NumberFormat("en", options).format;
const significant = formatter({ maximumSignificantDigits: 4 });
const rounded = formatter({
  maximumSignificantDigits: 2,
  roundingPriority: "morePrecision",
  maximumFractionDigits: 0,
});

export const count = formatter();
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", maximumSignificantDigits: 2 });

export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), UNITS.length - 1);
  return `${rounded(size / 1000 ** power)} ${UNITS[power]}`;
}

/** "1.4 of 90 MB", or "16 kB of 90 MB". */
export function bytesOf(part, whole) {
  const [amount, unit] = bytes(part).split(" ");
  return `${bytes(whole).endsWith(` ${unit}`) ? amount : bytes(part)} of ${bytes(whole)}`;
}

export function number(value) {
  if (value === undefined || Number.isNaN(value)) return "–";
  // The ends of a 64-bit tensor may be BigInts.
  if (typeof value === "bigint") return number(Number(value));
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e7)) return value.toExponential(2);
  return size >= 1000 ? rounded(value) : significant(value);
}

export function duration(seconds) {
  return seconds < 1 ? `${rounded(seconds * 1000)} ms` : `${rounded(seconds)} s`;
}

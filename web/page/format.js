// Numbers as people read them.

const UNITS = ["B", "kB", "MB", "GB", "TB"];
const formatter = (options) => new Intl.NumberFormat("en", options).format;
const rounded = formatter({
  maximumSignificantDigits: 2,
  roundingPriority: "morePrecision",
  maximumFractionDigits: 0,
});

export const count = formatter();
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });

export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export function bytes(size) {
  // From 999.5 on, a number would round to 1,000.
  const fitting = UNITS.findIndex((_, power) => size < 999.5 * 1000 ** power);
  const power = fitting < 0 ? UNITS.length - 1 : fitting;
  return `${rounded(size / 1000 ** power)} ${UNITS[power]}`;
}

/** "1.4 of 90 MB", or "16 kB of 90 MB". */
export function bytesOf(part, whole) {
  const [amount, unit] = bytes(part).split(" ");
  return `${bytes(whole).endsWith(` ${unit}`) ? amount : bytes(part)} of ${bytes(whole)}`;
}

/** Never 100% of less than all. */
export function percent(share) {
  const nines = share > 0.99 && share < 1 ? Math.ceil(-Math.log10(1 - share) - 1e-9) : 2;
  return formatter({ style: "percent", maximumSignificantDigits: nines })(share);
}

export function number(value, digits = 4) {
  if (value === undefined || Number.isNaN(value)) return "–";
  // The ends of a 64-bit tensor may be BigInts.
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return count(value);
  const size = Math.abs(value);
  if (size < 1e-3 || size >= 1e15) return Number(value.toPrecision(digits)).toExponential();
  const whole = Math.floor(Math.log10(size)) + 1;
  return formatter({ maximumSignificantDigits: Math.max(digits, whole + 1) })(value);
}

/** A `number` with the digits that it takes to tell apart the values of this range. */
export function numbersWithin(...ends) {
  const [low, high] = ends.map(Number);
  const shared = Math.floor(Math.log10(Math.max(-low, high) / (high - low)));
  const digits = Number.isFinite(shared) ? Math.min(4 + Math.max(shared, 0), 17) : 7;
  return (value) => number(value, digits);
}

export function duration(seconds) {
  return seconds < 0.9995 ? `${rounded(seconds * 1000)} ms` : `${rounded(seconds)} s`;
}

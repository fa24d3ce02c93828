// Figures as people read them.

/** @param {number} value */
export function figure(value) {
  return value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 });
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let power = 0;
  while (power + 1 < units.length && value >= step ** (power + 1)) ++power;
  return `${figure(value / step ** power)} ${units[power]}`;
}

/** @param {number} count */
export const bytes = (count) => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

/** @param {number} bytesPerSecond */
export const readRate = (bytesPerSecond) => scaled(bytesPerSecond / 1e6, 1000, ["MB/s", "GB/s"]);

/** @param {number} bytesPerSecond */
export const linkRate = (bytesPerSecond) =>
  scaled((8 * bytesPerSecond) / 1e6, 1000, ["Mbit/s", "Gbit/s"]);

/** @param {number} seconds */
export const duration = (seconds) => scaled(seconds * 1e6, 1000, ["µs", "ms", "s"]);

/** @param {number} fraction */
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * The server's messages start in lower case.
 * @param {string} text
 */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// Turns figures and times into words.

const exact = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** @param {number} n */
export const count = (n) => exact.format(n);

/** @param {number} n */
export const brief = (n) => (n < 100 ? tenths : rounded).format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${tenths.format(bytes / 1024 ** power)} ${units[power]}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  const units = Object.entries({ d: 86400, h: 3600, min: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / length)} ${unit}`;
}

/** @param {string} [time] */
export const age = (time) => time && duration(Date.now() - Date.parse(time));

/** @param {string} [time] */
export const moment = (time) => time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** Returns an address without its kind. @param {string} address */
export const nameOf = (address) => address.slice(address.indexOf(":") + 1);

/** @param {string} text @param {number} length */
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

// Numbers and names as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number} number */
export function count(number) {
  return WHOLE.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

/** @param {number} bytes for each second */
export function speed(bytes) {
  return `${size(bytes)}/s`;
}

/** @param {number} seconds */
export function span(seconds) {
  const whole = Math.floor(seconds);
  if (whole < 1) return `${Math.round(seconds * 1000)}ms`;
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h ${Math.floor(whole / 60) % 60}m`;
  return `${Math.floor(whole / 86400)}d ${Math.floor(whole / 3600) % 24}h`;
}

/** @param {number} seconds */
export function ago(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s ago`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min ago`;
  return `${count(Math.floor(seconds / 3600))} h ago`;
}

/**
 * The first few of a list, and how many more there are.
 * @param {string[]} names
 * @param {number} most
 */
export function few(names, most) {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${count(rest)} more` : "");
}

/**
 * Splits `host:port` or `[host]:port`.
 * @param {string} address
 */
export function hostAndPort(address) {
  const colon = address.lastIndexOf(":");
  return { host: address.slice(0, colon), port: Number(address.slice(colon + 1)) };
}

/**
 * The IP address in `address:port`, as the `client` filter takes it.
 * @param {string} address
 */
export function ipOf(address) {
  return hostAndPort(address).host.replace(/^\[|\]$/g, "");
}
